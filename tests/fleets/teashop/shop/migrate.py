"""Creates the tables: `python -m shop.migrate`."""

from tests.fleets.teashop.shop import db

if __name__ == "__main__":
    db.metadata.create_all(db.engine)
