#!/bin/sh
# The entry point of the locally built PostgreSQL image. It honours the POSTGRES_* variables of the public one.
set -eu
PATH="$(echo /usr/lib/postgresql/*/bin):$PATH"
user=${POSTGRES_USER:-postgres}
install -d -o postgres -m 700 "$PGDATA"
install -d -o postgres /run/postgresql
as_postgres="setpriv --reuid postgres --regid postgres --init-groups"

if [ ! -s "$PGDATA/PG_VERSION" ]; then
    printf '%s\n' "$POSTGRES_PASSWORD" >/run/postgresql/password
    $as_postgres initdb --no-sync --encoding UTF8 --username "$user" --pwfile /run/postgresql/password
    rm /run/postgresql/password
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    if [ "${POSTGRES_DB:-$user}" != postgres ]; then
        echo "CREATE DATABASE \"${POSTGRES_DB:-$user}\"" | $as_postgres postgres --single postgres
    fi
fi
exec $as_postgres "$@" -c listen_addresses='*'
