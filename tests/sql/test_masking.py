"""Masked and hidden columns, followed through every way of naming them."""

import json
import random

import pytest

from deertrail.errors import Code, WorkflowError

MASKED = {"maskedColumns": ["Customer.EMAIL"]}
ANN = {"id": 1, "name": "Ann", "email": "***", "country": "DE"}
SEED, ROUNDS = 7, 300

SELECTED = [
    ("SELECT * FROM customer WHERE id = 1", ANN),
    ("SELECT c.* FROM customer c WHERE id = 1", ANN),
    ("SELECT EMAIL AS e, name AS email FROM customer WHERE id = 1", {"e": "***", "email": "Ann"}),
    ("SELECT (customer.Email) AS e FROM customer WHERE id = 3", {"e": "***"}),
    ("SELECT x FROM (SELECT email AS x, id FROM customer) t WHERE id = 1", {"x": "***"}),
    ("WITH a AS (SELECT * FROM customer), b AS (SELECT * FROM a) SELECT * FROM b WHERE id = 1", ANN),
    ("WITH a(p, q) AS (SELECT email, id FROM customer) SELECT q, p FROM a WHERE q = 1", {"q": 1, "p": "***"}),
    ("SELECT 'x' AS v, 0 AS n UNION ALL SELECT email, id FROM customer ORDER BY n LIMIT 1", {"v": "***", "n": 0}),
    ("SELECT (SELECT email FROM customer c WHERE c.id = s.id) AS e FROM sale s WHERE sale_id = 1", {"e": "***"}),
    (
        "SELECT s.email, c.email FROM supplier s, customer c WHERE id = 1",
        {"email": "desk@open.example", "email_2": "***"},
    ),
    ("SELECT s.email FROM supplier s JOIN customer c ON id = 1 WHERE s.email > ''", {"email": "desk@open.example"}),
    ("SELECT id FROM customer WHERE id = (SELECT supplier_id FROM supplier WHERE email LIKE 'd%')", {"id": 1}),
    ("SELECT count(*) AS n FROM sale s WHERE EXISTS (SELECT * FROM customer c WHERE c.id = s.id)", {"n": 3}),
    ("SELECT DISTINCT c.* FROM customer c JOIN sale USING (id) WHERE id = 1", ANN),
    ("SELECT email, name FROM customer WHERE id < 3 ORDER BY 2 LIMIT 1", {"email": "***", "name": "Ann"}),
    ("SELECT lower(name) AS email FROM customer WHERE id = 1 ORDER BY email", {"email": "ann"}),
    ("SELECT country AS customer FROM customer WHERE id = 1 GROUP BY customer ORDER BY customer", {"customer": "DE"}),
    ("SELECT 'email' AS t /* email */ FROM customer WHERE id = 1", {"t": "email"}),
    (
        (
            "WITH RECURSIVE r(n, a, b) AS (SELECT 0, email, name FROM customer WHERE id = 1"
            " UNION ALL SELECT n + 1, b, a FROM r WHERE n < 1) SELECT * FROM r WHERE n = 1"
        ),
        {"n": 1, "a": "***", "b": "***"},
    ),
]

USED = [
    "SELECT upper(email) FROM customer",
    "SELECT CAST(c.EMAIL AS CHAR(3)) FROM customer c",
    "SELECT CASE WHEN id = 1 THEN email END FROM customer",
    "SELECT max(email) FROM customer",
    "SELECT substring(email FROM 1 FOR 3) FROM customer",
    "SELECT length(email -> '$.a') FROM customer",
    "SELECT id FROM customer WHERE email LIKE 'a%'",
    "SELECT id FROM customer WHERE email IS NULL",
    "SELECT id FROM customer ORDER BY email",
    "SELECT email FROM customer ORDER BY 1",
    "SELECT email FROM customer ORDER BY (+1) DESC",
    "SELECT * FROM customer ORDER BY 3",
    "SELECT email AS e FROM customer ORDER BY E",
    "SELECT email AS e FROM customer WHERE e > 'b'",
    "SELECT email AS e FROM customer ORDER BY (SELECT e)",
    "SELECT email AS e, (SELECT upper(e)) AS u FROM customer",
    "SELECT email, count(*) FROM customer GROUP BY 1",
    "SELECT email AS e, count(*) FROM customer GROUP BY e",
    "SELECT max(id) AS email FROM customer GROUP BY email",
    "SELECT email AS e FROM customer HAVING e > 'b'",
    "SELECT rank() OVER (ORDER BY email) FROM customer",
    "SELECT rank() OVER w FROM customer WINDOW w AS (PARTITION BY email)",
    "SELECT DISTINCT email FROM customer",
    "SELECT DISTINCT a.id, b.email FROM customer a, customer b",
    "SELECT email FROM customer UNION SELECT 'guess'",
    "SELECT 'guess' INTERSECT SELECT email FROM customer",
    "SELECT 'guess' EXCEPT SELECT email FROM customer",
    "SELECT 'm' AS v, 0 AS n UNION ALL SELECT email, id FROM customer ORDER BY v",
    "SELECT 'm' AS v, 0 AS n UNION ALL SELECT email, id FROM customer ORDER BY 1",
    "SELECT 1 WHERE 'guess' IN (SELECT email FROM customer)",
    "SELECT upper((SELECT email FROM customer LIMIT 1))",
    "SELECT upper(x) FROM (SELECT email AS x FROM customer) t",
    "SELECT upper(x) FROM (SELECT name AS x FROM customer UNION ALL SELECT email FROM customer) t",
    "WITH t(a, b, c, d) AS (SELECT * FROM customer) SELECT upper(c) FROM t",
    "SELECT (SELECT upper(email) FROM sale LIMIT 1) FROM customer",
    "SELECT (SELECT u FROM (SELECT upper(email) AS u) t, supplier) FROM customer",
    "SELECT (SELECT 1 FROM sale a JOIN digit b ON email > 'b' JOIN supplier s ON 1 = 1) FROM customer",
    "SELECT id FROM customer JOIN supplier USING (email)",
    "SELECT id FROM customer NATURAL JOIN supplier",
    "SELECT id FROM (SELECT 'guess' AS Email) g NATURAL LEFT JOIN customer",
    "SELECT id FROM customer c JOIN supplier s ON s.email = c.email",
    "SELECT upper(email) FROM (sale JOIN customer USING (id))",
    "(SELECT id FROM customer) ORDER BY email",
    "SELECT json_array(c.*) FROM customer c",
]
USED_IN = {
    "postgres": [
        "SELECT c FROM customer c",
        (
            "WITH RECURSIVE r(n, e) AS (SELECT id, email FROM customer UNION ALL SELECT n, e FROM r WHERE false)"
            " SEARCH DEPTH FIRST BY e SET o SELECT o FROM r"
        ),
        "SELECT customer::text FROM customer",
        "SELECT row_to_json(t) FROM (SELECT email FROM customer) t",
        "SELECT c.to_jsonb FROM customer c",
        "SELECT (c).email FROM customer c",
        "SELECT (c.*)::text FROM customer c",
        "SELECT ROW(c.*) FROM customer c",
        "SELECT upper(public.customer.email) FROM customer",
        "SELECT upper(z) FROM customer c(x, y, z)",
        "SELECT upper(z) FROM (customer c JOIN digit ON true) j(x, y, z)",
        "SELECT j FROM (customer c JOIN digit ON true) j",
        "SELECT u FROM customer, LATERAL (SELECT upper(email) AS u) l",
        "SELECT u FROM customer, unnest(ARRAY[email]) u",
        "SELECT u FROM customer, LATERAL (VALUES (email)) v(u)",
        "SELECT u FROM customer, LATERAL json_each(row_to_json(customer)) u",
        "SELECT ARRAY(SELECT email FROM customer)",
        "SELECT DISTINCT ON (2) id, email FROM customer",
        "SELECT email FROM customer GROUP BY ROLLUP (1)",
        "SELECT string_agg(name, '' ORDER BY email) FROM customer",
        "SELECT count(*) FILTER (WHERE email > 'b') FROM customer",
        """SELECT (SELECT upper(email) FROM (SELECT 1 AS "EMAIL") t) FROM customer""",
        'SELECT upper(U&"em\\0061il") FROM customer',
        "(SELECT id FROM customer c) ORDER BY c",
        "SELECT upper(email) FROM (SELECT (SELECT email FROM customer LIMIT 1)) t",
    ],
    "mysql": [
        "SELECT upper(`EMAIL`) FROM customer",
        "SELECT group_concat(name ORDER BY email SEPARATOR '') FROM customer",
        "SELECT convert(email USING latin1) FROM customer",
        "SELECT id FROM customer WHERE MATCH (email) AGAINST ('a')",
        "SELECT '2025-01-01' + INTERVAL email DAY FROM customer",
        "SELECT j.* FROM customer, JSON_TABLE(email, '$' COLUMNS (v TEXT PATH '$')) j",
        "SELECT upper(e) FROM (SELECT email AS ' e' FROM customer) t",
        "SELECT upper(e) FROM (SELECT email 'e' FROM customer) t",
        "SELECT JSON_OBJECT('a', email) FROM customer",
        "SELECT (SELECT 1 FROM supplier HAVING email > 'b') FROM customer",
        "SELECT text 'e' FROM (SELECT email AS text FROM customer) t",
    ],
    "sqlite": [
        "SELECT upper([email]) FROM 'customer'",
        "SELECT upper(c.'email') FROM customer c",
        'SELECT upper("email:1") FROM (SELECT 1 AS email, email FROM customer)',
        'SELECT upper(column1) FROM (SELECT email AS "true" FROM customer)',
        "WITH x AS (SELECT upper(email) AS u) SELECT (SELECT u FROM x) FROM customer",
        "WITH a AS (SELECT upper(v) FROM b), b AS (SELECT email AS v FROM customer) SELECT * FROM a",
        "SELECT value FROM customer, json_each(json_array(email))",
        "SELECT email FROM customer ORDER BY 0x1",
        "SELECT date 'e' FROM (SELECT email AS date FROM customer)",
        "SELECT email FROM customer ORDER BY 1 COLLATE NOCASE",
        "SELECT upper(e) FROM (SELECT email 'e' FROM customer)",
        "SELECT upper(c.email) FROM (customer c JOIN digit) j",
        "SELECT email AS e FROM customer JOIN digit ON e > 'b'",
    ],
}


async def outcome(reader, source, statement):
    try:
        return (await reader.read(source, statement, {})).rows
    except WorkflowError as error:
        return error.code


async def test_a_masked_column_may_be_selected_plainly(reader, shop):
    source = shop.source(**MASKED)
    results = {statement: await outcome(reader, source, statement) for statement, _ in SELECTED}
    assert results == {statement: [row] for statement, row in SELECTED}


async def test_any_other_use_of_a_masked_column_is_refused(reader, shop):
    source = shop.source(**MASKED)
    results = {statement: await outcome(reader, source, statement) for statement in USED + USED_IN[shop.kind]}
    assert {statement: got for statement, got in results.items() if got != Code.SQL_POLICY_DENIED} == {}


async def test_hidden_columns_are_neither_read_nor_listed(reader, shop):
    source = shop.source(allowedColumns=["customer.id", "customer.Name"], allowedTables=["customer", "digit"])
    for statement in [
        "SELECT email FROM customer",
        "SELECT * FROM customer",
        "SELECT id FROM customer WHERE country = 'DE'",
        "SELECT * FROM (SELECT c.* FROM customer c) t",
    ]:
        assert await outcome(reader, source, statement) == Code.SQL_POLICY_DENIED, statement
    allowed = "SELECT name, digit.* FROM (SELECT * FROM customer) c JOIN digit ON d = id WHERE id = 1"
    assert await outcome(reader, source, allowed) == [{"name": "Ann", "d": 1}]
    tables = (await reader.introspect(source))["tables"]
    assert {table["name"]: [column["name"] for column in table["columns"]] for table in tables} == {
        "customer": ["id", "name"],
        "digit": ["d"],
    }


async def test_masks_follow_a_column_into_views(reader, shop):
    shop.run(
        "CREATE VIEW contact AS SELECT id, email AS address FROM customer",
        "CREATE VIEW first_contact (n, a) AS SELECT * FROM contact WHERE id = 1",
        "CREATE VIEW by_country AS SELECT country, count(*) AS n FROM customer GROUP BY country",
        "CREATE VIEW shouted AS SELECT length(email) AS size, email FROM customer WHERE id = 1",
    )
    source = shop.source(**MASKED)
    assert await outcome(reader, source, "SELECT * FROM first_contact") == [{"n": 1, "a": "***"}]
    assert await outcome(reader, source, "SELECT n FROM by_country WHERE country = 'DE'") == [{"n": 2}]
    assert await outcome(reader, source, "SELECT upper(address) FROM contact") == Code.SQL_POLICY_DENIED
    assert await outcome(reader, source, "SELECT size FROM shouted") == Code.SQL_POLICY_DENIED
    vouched_for = shop.source(**MASKED, allowedTables=["shouted"])
    assert await outcome(reader, vouched_for, "SELECT * FROM shouted") == [{"size": 18, "email": "***"}]


async def test_masks_follow_a_column_into_partitions(reader, shops):
    shop = shops("postgres")
    shop.run(
        "CREATE TABLE card (year int, pan text) PARTITION BY LIST (year)",
        "CREATE TABLE card_2025 (pan text, year int)",
        "ALTER TABLE card ATTACH PARTITION card_2025 FOR VALUES IN (2025)",
        "INSERT INTO card VALUES (2025, 'secret')",
    )
    rows = await outcome(reader, shop.source(maskedColumns=["card.pan"]), "SELECT * FROM card_2025")
    assert rows == [{"pan": "***", "year": 2025}]


async def test_masks_hold_when_a_table_changes(reader, shop):
    shop.run("CREATE TABLE shifting (a INT, pin INT)", "INSERT INTO shifting VALUES (1, 1234)")
    source = shop.source(maskedColumns=["shifting.pin"])
    assert await outcome(reader, source, "SELECT * FROM shifting") == [{"a": 1, "pin": "***"}]
    shop.run("ALTER TABLE shifting DROP COLUMN a", "ALTER TABLE shifting ADD COLUMN b INT")
    assert await outcome(reader, source, "SELECT * FROM shifting") == [{"pin": "***", "b": None}]


async def test_sqlite_shows_a_masked_value_by_no_other_way(reader, shops):
    shop = shops("sqlite")
    shop.run(
        "CREATE TABLE account (number INTEGER PRIMARY KEY, note TEXT)",
        "INSERT INTO account VALUES (4242, CAST(x'736563726574ff' AS TEXT))",
        "CREATE VIRTUAL TABLE memo USING fts5(title, body)",
    )
    source = shop.source(maskedColumns=["account.number", "account.note", "memo.body"])
    assert await outcome(reader, source, "SELECT rowid + 0 FROM account") == Code.SQL_POLICY_DENIED
    assert await outcome(reader, source, "SELECT rowid AS r FROM account") == [{"r": "***"}]
    assert await outcome(reader, source, "SELECT title FROM memo WHERE memo MATCH 'a'") == Code.SQL_POLICY_DENIED
    assert await outcome(reader, source, "SELECT title FROM memo('a')") == Code.SQL_POLICY_DENIED
    with pytest.raises(WorkflowError, match="UTF-8") as caught:
        await reader.read(source, "SELECT note FROM account", {})
    assert "secret" not in caught.value.message


def random_query(rng, depth):
    """Often invalid, and full of names that shadow one another."""
    names = ["id", "name", "email", "country", "x", "y"]

    def table(alias):
        if depth and rng.random() < 0.4:
            return f"({random_query(rng, depth - 1)}) {alias}"
        return f"{rng.choice(['customer', 'customer', 'sale', 'supplier'])} {alias}"

    def value():
        column = rng.choice(["", "", "a.", "b."]) + rng.choice(names[:4] if rng.random() < 0.9 else names)
        nested = [f"({random_query(rng, depth - 1)} LIMIT 1)"] if depth else []
        return rng.choice([column, column, column, column.upper(), f"lower({column})", *nested])

    items = [rng.choice(["*", "a.*", value(), f"{value()} AS {rng.choice(names)}"]) for _ in range(rng.randint(1, 2))]
    side = rng.choice(["", "LEFT", "RIGHT"])
    join = rng.choice(
        ["", f", {table('b')}", f" NATURAL {side} JOIN {table('b')}", f" {side} JOIN {table('b')} USING (id)"]
    )
    query = f"SELECT {', '.join(items)} FROM {table('a')}{join}"
    query += rng.choice(["", "", "", f" WHERE {value()} > 'k'"])
    return rng.choice([query, query, query, f"{query} UNION ALL SELECT {', '.join(items)} FROM {table('a')}{join}"])


async def test_no_random_query_depends_on_a_masked_value(reader, shop):
    """Each allowed query gives the same rows on two tables that differ only in the masked column."""
    shop.run(
        "CREATE TABLE twin (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(40), country VARCHAR(20))",
        "INSERT INTO twin SELECT id, name, coalesce(nullif(name, 'Ann'), 'desk@open.example'), country FROM customer",
    )
    source, rng, answered = shop.source(maskedColumns=["customer.email", "twin.email"]), random.Random(SEED), 0
    for _ in range(ROUNDS):
        statement = random_query(rng, 2) + rng.choice(["", "", f" ORDER BY {rng.randint(1, 5)} LIMIT 2"])
        rows = await outcome(reader, source, statement)
        if isinstance(rows, list):
            answered += 1
            twin_rows = await outcome(reader, source, statement.replace("customer", "twin"))
            assert "secret" not in json.dumps(rows).lower(), statement
            assert sorted(repr([*row.values()]) for row in rows) == sorted(
                repr([*row.values()]) for row in twin_rows
            ), statement
    assert answered > ROUNDS / 20


async def test_masks_hold_on_oddly_named_columns(reader, shop):
    quoted = (lambda sql: sql.replace('"', "`")) if shop.kind == "mysql" else str
    shop.run(
        quoted('CREATE TABLE "Sign Ups" ("User.Mail" TEXT, "手机 号" TEXT, "Year" INT, "date" DATE)'),
        quoted("""INSERT INTO "Sign Ups" VALUES ('secret', 'secret', 1990, '2025-01-01')"""),
    )
    source = shop.source(maskedColumns=["sign ups.user.mail", '"Sign Ups"."手机 号"', "Sign Ups.year"])
    statement = 'WITH s AS (SELECT * FROM "Sign Ups") SELECT * FROM s'
    if shop.kind != "sqlite":
        statement += ' WHERE EXTRACT(YEAR FROM "date") = 2025 AND "date" + INTERVAL \'1\' YEAR > "date"'
    [row] = await outcome(reader, source, quoted(statement))
    assert row == {"User.Mail": "***", "手机 号": "***", "Year": "***", "date": "2025-01-01"}
    assert await outcome(reader, source, quoted('SELECT "Year" + 0 FROM "Sign Ups"')) == Code.SQL_POLICY_DENIED
