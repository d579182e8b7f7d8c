"""The one reader of users' tables: positions, links and readings."""
