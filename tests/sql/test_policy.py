"""The first guard: what a statement may be, and which tables and functions it may use."""

import pytest

from deertrail.errors import Code, WorkflowError

TABLES = ["Customer", "sale", "digit"]

REFUSED = {
    "single_read_statement": [
        "",
        "-- nothing",
        "DELETE FROM sale",
        "UPDATE sale SET total = 0",
        "INSERT INTO sale SELECT * FROM sale",
        "DROP TABLE sale",
        "CALL tidy()",
        "SET x = 1",
        "PRAGMA writable_schema = 1",
        "EXPLAIN ANALYZE DELETE FROM sale",
        "ATTACH 'other.db' AS other",
        "SELECT 1; DELETE FROM sale",
        "SELECT 1 /* */ ; -- x\n SELECT 2",
        "SELECT * INTO copy FROM sale",
        "SELECT 1 FROM sale INTO OUTFILE 'out.txt'",
        "WITH gone AS (DELETE FROM sale RETURNING *) SELECT * FROM gone",
        "WITH made AS (UPDATE sale SET total = 0 RETURNING *) SELECT 1",
        "WITH one AS (SELECT 1) DELETE FROM sale",
        "WITH one AS (SELECT 1) UPDATE sale SET total = 0",
    ],
    "no_locks": [
        "SELECT * FROM sale FOR UPDATE",
        "SELECT * FROM (SELECT * FROM sale FOR SHARE) s",
        "SELECT * FROM sale LOCK IN SHARE MODE",
    ],
    "executable_comment": ["SELECT 1 /*! , (SELECT pay FROM payroll) */", "SELECT 1 /*M!100000 , 2 */"],
    "allowed_functions": [
        "SELECT pg_sleep(1)",
        "SELECT SLEEP /* */ (1)",
        "SELECT load_extension('x')",
        "SELECT 1 FROM sale WHERE id IN (SELECT coalesce(get_lock('a', 1), 0))",
        "SELECT set_config('a.b', 'c', false)",
        "SELECT query_to_xml('SELECT * FROM payroll', true, true, '')",
        "SELECT other.lower('A')",
        "SELECT * FROM pragma_table_info('payroll')",
        "SELECT nextval('s')",
        "SELECT system('true')",
    ],
    "allowed_tables": [
        "SELECT * FROM payroll",
        "SELECT * FROM no_such_table",
        "SELECT (SELECT max(pay) FROM payroll) FROM sale",
        "SELECT 1 FROM sale JOIN payroll ON 1 = 1",
        "SELECT 1 FROM (sale JOIN (payroll) ON 1 = 1)",
        "SELECT 1 FROM sale WHERE EXISTS (SELECT 1 FROM payroll)",
        "SELECT 1 FROM sale ORDER BY (SELECT 1 FROM payroll)",
        "SELECT 1 FROM sale LIMIT (SELECT pay FROM payroll)",
        "SELECT id FROM sale UNION SELECT pay FROM payroll",
        "SELECT * FROM payroll AS sale",
        "WITH unused AS (SELECT * FROM payroll) SELECT 1",
        "SELECT trim((SELECT person FROM payroll)), 1",
        "SELECT sum(id) OVER (ORDER BY (SELECT pay FROM payroll)) FROM sale",
        "SELECT * FROM (VALUES ((SELECT pay FROM payroll))) v",
    ],
    "syntax": [
        "SELECT * FROM (TABLE payroll) t",
        "SELECT 1 WHERE ('secret', 1) IN payroll",
        "SELECT * FROM sale WHERE id = {{ inputs.id }}",
        "SELECT 'open",
        "SELECT 1 /* open",
        "SELECT 1e1from payroll",
        "SELECT id FROM sale WHERE",
        "SELECT id FROM sale WHERE id = $1",
        "SELECT id FROM sale ORDER BY :column",
        "SELECT id FROM :name",
        "SELECT '\0'",
    ],
    "too_complex": [f"SELECT {'(' * 500}1{')' * 500}", f"SELECT 1 FROM sale {'JOIN sale ' * 30}"],
}


async def refusal(reader, source, statement):
    with pytest.raises(WorkflowError) as checked:
        await reader.check(source, statement)
    with pytest.raises(WorkflowError) as read:
        await reader.read(source, statement, {})
    assert checked.value.to_json() == read.value.to_json()
    assert (read.value.code, read.value.retryable) == (Code.SQL_POLICY_DENIED, False), read.value.message
    return read.value


@pytest.mark.parametrize("rule", REFUSED)
async def test_statements_outside_the_policy_are_refused(reader, shop, rule):
    source = shop.source(allowedTables=TABLES)
    rules = {statement: (await refusal(reader, source, statement)).details["rule"] for statement in REFUSED[rule]}
    assert rules == dict.fromkeys(REFUSED[rule], rule)


@pytest.mark.parametrize(
    "statement",
    [
        "WITH payroll AS (SELECT * FROM payroll) SELECT * FROM payroll",
        "SELECT * FROM (WITH payroll AS (SELECT 1 AS n) SELECT * FROM payroll) a, payroll",
        "(WITH payroll AS (SELECT 1 AS n) SELECT n FROM payroll) UNION ALL SELECT pay FROM payroll",
    ],
)
async def test_a_cte_does_not_cover_for_a_table(reader, shop, statement):
    await refusal(reader, shop.source(allowedTables=TABLES), statement)


@pytest.mark.parametrize(
    ("kind", "statement"),
    [
        ("sqlite", "SELECT * FROM sqlite_master"),
        ("sqlite", "SELECT * FROM main.SQLITE_SCHEMA"),
        ("sqlite", "SELECT * FROM pragma_database_list"),
        ("sqlite", "SELECT * FROM temp.sqlite_master"),
        ("postgres", "SELECT * FROM pg_shadow"),
        ("postgres", "SELECT * FROM pg_catalog.pg_stats"),
        ("postgres", "SELECT * FROM information_schema.tables"),
        ("postgres", "SELECT (0.1::float8).pg_sleep"),
        ("postgres", "SELECT t.current_setting FROM unnest(ARRAY['port']) t"),
        ("postgres", 'SELECT "pg_sleep"(0), 1'),
        ("postgres", 'SELECT U&"pg_sl\\0065ep"(0)'),
        ("postgres", "SELECT 1 OPERATOR(public.+) 1"),
        ("postgres", 'WITH "PG_SHADOW" AS (SELECT 1) SELECT * FROM PG_SHADOW'),
        ("postgres", "WITH a AS (SELECT * FROM pg_shadow), pg_shadow AS (SELECT 1) SELECT * FROM a"),
        ("postgres", "SELECT 'a\\', pg_sleep(0) --'"),
        ("postgres", "SELECT 1 --\r, pg_sleep(0)"),
        ("mysql", "SELECT * FROM mysql.user"),
        ("mysql", "SELECT * FROM information_schema.tables"),
        ("mysql", "SELECT @@datadir"),
        ("mysql", "SELECT @a := 1"),
        ("mysql", "SELECT 1--sleep(0)"),
        ("mysql", "SELECT 1 /* /* */ , sleep(0) -- */"),
        ("mysql", "SELECT `sleep`(0)"),
        ("mysql", "SELECT NEXT VALUE FOR s"),
        ("mysql", "SELECT 1 FROM sale PROCEDURE ANALYSE()"),
    ],
)
async def test_the_system_is_out_of_reach_by_default(reader, shops, kind, statement):
    await refusal(reader, shops(kind).source(), statement)


async def test_an_admin_can_allow_a_function(reader, shop):
    name, call = ("zeroblob", "zeroblob(0)") if shop.kind == "sqlite" else ("current_database", "current_database()")
    if shop.kind == "mysql":
        name, call = "database", "DATABASE()"
    assert name in (await refusal(reader, shop.source(), f"SELECT {call}")).message
    assert len((await reader.read(shop.source(allowedFunctions=[name.upper()]), f"SELECT {call}", {})).rows) == 1


async def test_postgres_schemas(reader, shops):
    shop = shops("postgres")
    shop.run("CREATE SCHEMA hr", "CREATE TABLE hr.sale AS SELECT 7 AS n")
    assert (await reader.read(shop.source(), "SELECT n FROM hr.sale", {})).rows == [{"n": 7}]
    assert (await reader.read(shop.source(allowedSchemas=["HR"]), "SELECT n FROM sale", {})).rows == [{"n": 7}]
    assert (await reader.read(shop.source(allowedTables=["hr.sale"]), "SELECT n FROM hr.sale", {})).rows == [{"n": 7}]
    await refusal(reader, shop.source(allowedTables=["hr.sale"]), "SELECT * FROM sale")
    await refusal(reader, shop.source(allowedTables=["sale"]), "SELECT * FROM hr.sale")
    await refusal(reader, shop.source(allowedSchemas=["public"]), "SELECT * FROM hr.sale")
    await refusal(reader, shop.source(allowedSchemas=["hr"]), "SELECT * FROM customer")


async def test_another_mysql_database_must_be_allowed(reader, shops, mysql_database):
    shop, other = shops("mysql"), mysql_database.rpartition("/")[2]
    shop.run(f"CREATE TABLE {other}.sale AS SELECT 7 AS n")
    statement = f"SELECT n FROM {other}.sale"
    await refusal(reader, shop.source(), statement)
    await refusal(reader, shop.source(allowedTables=["sale"]), statement)
    for policy in ({"allowedSchemas": [other]}, {"allowedTables": [f"{other}.sale"]}):
        assert (await reader.read(shop.source(**policy), statement, {})).rows == [{"n": 7}]


async def test_an_empty_allow_list_allows_nothing(reader, shop):
    await refusal(reader, shop.source(allowedTables=[]), "SELECT 1 FROM sale")


async def test_mistakes_are_named_and_not_retried(reader, shop):
    for statement, culprit in [("SELECT totl FROM sale", "totl"), ("SELECT 1 FROM sael", "sael")]:
        with pytest.raises(WorkflowError, match=culprit) as caught:
            await reader.read(shop.source(), statement, {})
        assert (caught.value.code, caught.value.retryable) == (Code.SQL_FAILED, False)
    assert (
        'Did you mean "sale"'
        in (await refusal(reader, shop.source(allowedTables=TABLES), "SELECT 1 FROM sael")).message
    )
    assert "line 2" in (await refusal(reader, shop.source(), "SELECT 1\nFROM sale WHERE AND")).message


async def test_the_hash_ignores_only_layout(reader, shops):
    source = shops("sqlite").source()
    texts = ["SELECT 'a' FROM sale", "select  'a' -- why\nfrom SALE;", "SELECT 'A' FROM sale"]
    plain, restyled, other = [(await reader.outline(source, text)).sql_hash for text in texts]
    assert plain == restyled != other


async def test_long_statements_are_read_up_to_the_limit(reader, shop):
    chain = " UNION ALL ".join(f"SELECT {n} FROM customer WHERE id = 1" for n in range(400))
    assert len((await reader.read(shop.source(maskedColumns=["customer.email"]), chain, {})).rows) == 400
    with pytest.raises(WorkflowError, match="MAX_STATEMENT_CHARS"):
        await reader.check(shop.source(), "SELECT 1" + " " * 100_000)
    doubling = ", ".join(f"t{n + 1} AS (SELECT *, * FROM t{n})" for n in range(40))
    statement = f"WITH t0 AS (SELECT * FROM sale), {doubling} SELECT 1 FROM t40"
    assert (await refusal(reader, shop.source(), statement)).details["rule"] == "too_complex"
