"""A made-up tea shop's year of orders. It is seeded, so every installation has the same figures."""

import os
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

YEAR = 2025
ORDERS_A_DAY = 24

_SCHEMA = """
CREATE TABLE regions (id INTEGER PRIMARY KEY, name_zh TEXT NOT NULL, name_en TEXT NOT NULL);
CREATE TABLE products (
    id INTEGER PRIMARY KEY, name_zh TEXT NOT NULL, name_en TEXT NOT NULL, price_cents INTEGER NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, ordered_on TEXT NOT NULL, region_id INTEGER NOT NULL REFERENCES regions,
    status TEXT NOT NULL CHECK (status IN ('paid', 'refunded'))
);
CREATE TABLE order_items (
    order_id INTEGER NOT NULL REFERENCES orders, product_id INTEGER NOT NULL REFERENCES products,
    quantity INTEGER NOT NULL, unit_price_cents INTEGER NOT NULL, PRIMARY KEY (order_id, product_id)
);
"""
# Names, share of the orders in January, and growth from month to month.
_REGIONS = (
    ("华东", "East China", 0.30, 1.03),
    ("华南", "South China", 0.21, 1.05),
    ("华北", "North China", 0.20, 1.00),
    ("西南", "Southwest", 0.14, 1.06),
    ("东北", "Northeast", 0.15, 0.93),
)
# Names, price, and how often it is chosen.
_PRODUCTS = (
    ("龙井绿茶", "Longjing green tea", 16800, 9),
    ("普洱茶饼", "Pu'er tea cake", 23800, 5),
    ("铁观音", "Tieguanyin oolong", 12800, 7),
    ("茉莉花茶", "Jasmine tea", 5990, 10),
    ("祁门红茶", "Keemun black tea", 9800, 6),
    ("白牡丹", "White peony tea", 14500, 3),
    ("紫砂壶", "Clay teapot", 45900, 2),
    ("白瓷盖碗", "Porcelain gaiwan", 7900, 4),
    ("竹茶盘", "Bamboo tea tray", 18900, 2),
    ("旅行茶具", "Travel tea set", 26900, 2),
)
_SEASONS = (1.15, 0.85, 0.95, 1.15, 1.05, 1.0, 0.9, 0.9, 1.1, 1.05, 1.2, 1.1)
_SALE_DAYS = {(6, 18), (11, 11)}


def create_shop(path: Path) -> None:
    """The file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.partial")
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(partial)) as database, database:
        database.executescript(_SCHEMA)
        database.executemany("INSERT INTO regions VALUES (NULL, ?, ?)", [region[:2] for region in _REGIONS])
        database.executemany("INSERT INTO products VALUES (NULL, ?, ?, ?)", [product[:3] for product in _PRODUCTS])
        chance = random.Random(YEAR)  # noqa: S311
        for id, (day, region_id) in enumerate(_orders(chance), 1):
            status = "refunded" if chance.random() < 0.03 else "paid"
            database.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", (id, day.isoformat(), region_id, status))
            items = [(id, *item) for item in _basket(chance, day)]
            database.executemany("INSERT INTO order_items VALUES (?, ?, ?, ?)", items)
    partial.replace(path)


def _orders(chance: random.Random) -> Iterator[tuple[date, int]]:
    day = date(YEAR, 1, 1)
    while day.year == YEAR:
        demand = ORDERS_A_DAY * _SEASONS[day.month - 1] * (2 if (day.month, day.day) in _SALE_DAYS else 1)
        for region_id, (_, _, share, growth) in enumerate(_REGIONS, 1):
            expected = demand * share * growth ** (day.month - 1)
            yield from [(day, region_id)] * round(expected * chance.uniform(0.5, 1.5))
        day += timedelta(days=1)


def _basket(chance: random.Random, day: date) -> Iterator[tuple[int, int, int]]:
    weights = [product[3] for product in _PRODUCTS]
    for index in sorted(set(chance.choices(range(len(_PRODUCTS)), weights, k=chance.choice((1, 1, 2, 3))))):
        price = _PRODUCTS[index][2]
        yield (
            index + 1,
            chance.choice((1, 1, 1, 2, 3)),
            price * 8 // 10 if (day.month, day.day) in _SALE_DAYS else price,
        )
