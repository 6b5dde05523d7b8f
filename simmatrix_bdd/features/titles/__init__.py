"""The words of titles: the fleet's nouns, what a case keeps and loses, and what of that fits."""
