"""Values go in and come out exactly."""

import time
from datetime import UTC, datetime

import pytest

from deertrail.errors import Code, WorkflowError


async def row(reader, database, statement, **parameters):
    [only] = (await reader.read(database.source(), statement, parameters)).rows
    return list(only.values())


def same(left, right):
    """Tells 1 from 1.0 and true."""
    return repr(left) == repr(right)


async def test_only_real_parameters_are_bound(reader, shop):
    seven = ":n::int" if shop.kind == "postgres" else ":n"
    statement = f"SELECT '$1', '50%', 'a :b', {seven} % 4, '?', '%s', '--', '/*' -- :c ?\n/* :d ' */"
    assert await row(reader, shop, statement, n=7) == ["$1", "50%", "a :b", 3, "?", "%s", "--", "/*"]


async def test_parameters_keep_their_values_and_types(reader, shop):
    values = ["x, y", None, "", 'it\'s \\ "q" %s :a 中😀', 7, -(2**63), 9007199254740993, 1.5, "007"]
    statement = "SELECT " + ", ".join(f":v{index} AS c{index}" for index in range(len(values)))
    assert same(await row(reader, shop, statement, **{f"v{i}": value for i, value in enumerate(values)}), values)


@pytest.mark.parametrize(
    ("condition", "value", "ids"),
    [
        ("name = :v", "x, y", [3]),
        ("name = :v", "", [4]),
        ("name = :v", None, []),
        ("name = :v", "' OR ''='", []),
        ("id = :v", "2", [2]),
        ("id > :v", 2.5, [3, 4]),
        ("id < :v", 2**40, [1, 2, 3, 4]),
        ("id IN :v", [1, 3], [1, 3]),
        ("id IN (:v)", [1, 3], [1, 3]),
        ("id IN :v", ["1", "3"], [1, 3]),
        ("id in:v", [2, None], [2]),
        ("id IN :v", [], []),
        ("country IN :v", [], []),
        ("country NOT IN :v", [], [1, 2, 3, 4]),
        ("NOT id IN :v", [1], [2, 3, 4]),
        ("id NOT /* */ IN :v", [1, 2], [3, 4]),
        ("name IN :v", ["x, y", "", 'a"\\', "NULL", "李雷"], [2, 3, 4]),
        ("name IN :v", "x, y", [3]),
        ("id IN :v", list(range(4, 5000)), [4]),
        ("(:v IS NULL OR country = :v)", None, [1, 2, 3, 4]),
        ("(:v IS NULL OR country = :v)", "CN", [2]),
        ("(:v IS NULL OR id = :v)", None, [1, 2, 3, 4]),
        ("(id = 1) = :v", True, [1]),
        ("name LIKE :v", "A%", [1]),
    ],
)
async def test_parameters_match_what_their_literals_would(reader, shop, condition, value, ids):
    result = await reader.read(shop.source(), f"SELECT id FROM customer WHERE {condition} ORDER BY 1", {"v": value})
    assert [item["id"] for item in result.rows] == ids


async def test_parameters_may_have_any_name_and_page_a_result(reader, shop):
    statement = "SELECT d FROM digit WHERE d >= :from AND d <> :年份 ORDER BY d LIMIT :limit OFFSET :end"
    result = await reader.read(shop.source(), statement, {"from": 2, "年份": 3, "limit": 2, "end": 1})
    assert result.rows == [{"d": 4}, {"d": 5}]


@pytest.mark.parametrize(
    ("statement", "parameters", "expected"),
    [
        ("SELECT to_char(sold_on, :f), count(*) FROM sale GROUP BY to_char(sold_on, :f)", {"f": "YYYY"}, ["2025", 3]),
        ("SELECT DISTINCT to_char(sold_on, :f) FROM sale ORDER BY to_char(sold_on, :f)", {"f": "YY"}, ["25"]),
        ("SELECT concat(:a, '-', :b), json_build_object('k', :a)", {"a": "x", "b": None}, ["x-", {"k": "x"}]),
        ("SELECT round(total * :rate, 2) FROM sale WHERE sale_id = 1", {"rate": 1.1}, ["11.55"]),
        ("SELECT count(*) FROM digit WHERE d = ANY(:ids)", {"ids": [1, 2]}, [2]),
        ("SELECT sum(n) FROM unnest(:ids) n", {"ids": [1, 2]}, [3]),
        ("""SELECT '{"a": [1]}'::jsonb @> :o, :o AS o""", {"o": {"a": [1]}}, [True, {"a": [1]}]),
        ("SELECT '\\x00ff'::bytea = :b, :n AS n", {"b": "AP8=", "n": 10**30}, [True, str(10**30)]),
        ("SELECT (ARRAY[1,2,3])[2:d], '{\"a\":1}'::jsonb ? :k FROM digit WHERE d = 3", {"k": "a"}, ["{2,3}", True]),
        ("SELECT $$:a '$$, $q$ $$ $q$, E'\\':b'", {}, [":a '", " $$ ", "':b"]),
        ("SELECT d FROM digit ORDER BY d FETCH FIRST :n ROWS ONLY", {"n": 1}, [0]),
        ("SELECT '2025-08-19'::date = :t, '2025-08-19 10:00'::timestamp = :t", {"t": "2025-08-19T10:00"}, [True, True]),
    ],
)
async def test_postgres_parameters_work_where_literals_do(reader, shops, statement, parameters, expected):
    assert same(await row(reader, shops("postgres"), statement, **parameters), expected)


VALUES = {
    "postgres": [
        ("numeric(12, 6)", "12.34", "12.340000"),
        ("numeric", "0.00000000001", "0.00000000001"),
        ("numeric", "'NaN'", "NaN"),
        ("bytea", "'\\x00ff'", "AP8="),
        ("bigint", "9007199254740993", 9007199254740993),
        ("real", "0.1", 0.1),
        ("float8", "'-infinity'", "-Infinity"),
        ("boolean", "true", True),
        ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("time", "'24:00'", "24:00:00"),
        ("timetz", "'10:00+08'", "10:00:00+08:00"),
        ("interval", "'1 month 2 hours'", "1 mon 02:00:00"),
        ("inet", "'10.0.0.1/8'", "10.0.0.1/8"),
        ("int[]", "'{1,NULL}'", "{1,NULL}"),
        ("text[]", "'{a,\"b c\"}'", '{a,"b c"}'),
        ("mood", "'glad'", "glad"),
        ("mood[]", "'{glad}'", "{glad}"),
        ("sale", "ROW(1, 2, 3, '2025-01-01')", "(1,2,3.00,2025-01-01)"),
        ("daterange", "'[2025-01-01,)'", "[2025-01-01,)"),
        ("timestamp", "'-infinity'", "-infinity"),
        ("timestamptz", "'infinity'", "infinity"),
        ("date", "'-infinity'", "-infinity"),
        ("timestamp", "'2025-08-19 01:02:03.000456'", "2025-08-19T01:02:03.000456"),
        ("json", """'{"z": 12345678901234567890123, "a": [null]}'""", {"z": 12345678901234567890123, "a": [None]}),
        ("jsonb", "'\"x\"'", "x"),
        ("bit(3)", "'101'", "101"),
        ("tsvector", "'a b'", "'a' 'b'"),
    ],
    "mysql": [
        ("decimal(12, 6)", "12.34", "12.340000"),
        ("decimal(20, 11)", "0.00000000001", "0.00000000001"),
        ("blob", "x'00ff'", "AP8="),
        ("varbinary(4)", "x'00ff'", "AP8="),
        ("bigint unsigned", "18446744073709551615", 18446744073709551615),
        ("float", "0.1", 0.1),
        ("boolean", "true", True),
        ("tinyint", "1", 1),
        ("bit(1)", "1", True),
        ("bit(9)", "257", 257),
        ("time", "'-100:00:01'", "-100:00:01"),
        ("year", "2025", 2025),
        ("enum('glad')", "'glad'", "glad"),
        ("set('a', 'b')", "'a,b'", "a,b"),
        ("datetime(6)", "'2025-08-19 01:02:03.000456'", "2025-08-19T01:02:03.000456"),
        ("datetime(6)", "'2025-08-19'", "2025-08-19T00:00:00"),
        ("json", """'{"z": [1, null]}'""", {"z": [1, None]}),
        ("longtext", "'[1]'", "[1]"),
        ("varchar(4) COLLATE utf8mb4_bin", "'中😀'", "中😀"),
    ],
    "sqlite": [
        ("blob", "x'00ff'", "AP8="),
        ("int", "9007199254740993", 9007199254740993),
        ("int", "'not a number'", "not a number"),
        ("real", "1", 1.0),
        ("real", "-9e999", "-Infinity"),
        ("boolean", "true", 1),
        ("text", "'12.340000'", "12.340000"),
        ("text", "'a' || char(0) || 'b'", "a\0b"),
    ],
}


async def test_every_type_reads_exactly(reader, shop):
    types, literals, expected = zip(*VALUES[shop.kind], strict=True)
    shop.run(
        *["CREATE TYPE mood AS ENUM ('glad')"] * (shop.kind == "postgres"),
        f"CREATE TABLE typed (n int, {', '.join(f'c{index} {kind}' for index, kind in enumerate(types))})",
        "INSERT INTO typed (n) VALUES (1)",
        f"INSERT INTO typed VALUES (2, {', '.join(literals)})",
    )
    nulls, values = (await reader.read(shop.source(), "SELECT * FROM (SELECT * FROM typed) t ORDER BY n", {})).rows
    assert list(nulls.values()) == [1, *[None] * len(types)]
    assert list(map(repr, values.values())) == list(map(repr, [2, *expected]))


async def test_json_that_a_query_builds_is_json(reader, server):
    build = "json_build_object" if server.kind == "postgres" else "JSON_OBJECT"
    assert await row(reader, server, f"SELECT {build}('a', 1)") == [{"a": 1}]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Shanghai", "America/Los_Angeles"])
async def test_dates_as_text_match_and_read_back_in_any_zone(reader, shop, zone):
    moment = {"postgres": "timestamp", "mysql": "datetime", "sqlite": "timestamp"}[shop.kind]
    shop.run(
        f"CREATE TABLE IF NOT EXISTS dated (at {moment}, day date)",
        "DELETE FROM dated",
        "INSERT INTO dated VALUES ('2025-08-19T00:00:00', '2025-08-19')",
    )
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            statement = "SELECT * FROM dated WHERE at = :at AND day = :day"
            found = await row(reader, shop, statement, at="2025-08-19T00:00:00", day="2025-08-19")
    finally:
        time.tzset()
    assert found == ["2025-08-19T00:00:00", "2025-08-19"]


@pytest.mark.parametrize("stored", [" ", "T"])
@pytest.mark.parametrize("given", [" ", "T"])
async def test_sqlite_timestamps_match_with_a_t_or_a_space(reader, shops, stored, given):
    shop, days = shops("sqlite"), [f"2025-08-{day}{stored}00:00:00" for day in (18, 19, 20)]
    shop.run(
        "CREATE TABLE IF NOT EXISTS visit (at DATETIME, note TEXT)",
        "DELETE FROM visit",
        *(f"INSERT INTO visit VALUES ('{day}', '{day}')" for day in days),
    )
    moments = {"a": f"2025-08-19{given}00:00:00", "b": f"2025-08-20{given}00:00:00"}
    for test in ("at = :a", "(:a) = v.at", "at >= :a AND at < :b", "at BETWEEN :a AND :a", "at IN :a"):
        statement = f"WITH v AS (SELECT * FROM visit) SELECT at, :a FROM v WHERE {test}"
        assert await row(reader, shop, statement, **moments) == [days[1], moments["a"]]
    texts = await row(reader, shop, "SELECT count(*) FROM visit WHERE note = :a", **moments)
    computed = "SELECT count(*) FROM (SELECT datetime(at) AS at FROM visit) WHERE at = :a"
    assert (texts, await row(reader, shop, computed, **moments)) == ([stored == given], [given == " "])


async def test_a_moment_with_a_zone_keeps_its_instant(reader, shops):
    [text] = await row(reader, shops("postgres"), "SELECT :t::timestamptz", t="2025-08-19T08:00:00+08:00")
    assert text[10] + text[-3] == "T:"
    assert datetime.fromisoformat(text) == datetime(2025, 8, 19, tzinfo=UTC)


async def test_repeated_names_lose_no_column(reader, shop):
    result = await reader.read(shop.source(), "SELECT 1 AS id, 2 AS id, 3 AS id_2, 4 AS id", {})
    assert result.rows == [{"id": 1, "id_3": 2, "id_2": 3, "id_4": 4}]


async def test_an_empty_result_still_names_its_columns(reader, shop):
    result = await reader.read(shop.source(), "SELECT id, name FROM customer WHERE 1 = 0;\r\n", {})
    assert (result.columns, result.rows, result.truncated) == (["id", "name"], [], False)


async def test_pasted_text_reads_like_typed_text(reader, shop):
    statement = "\ufeffSELECT\u00a0name,\u3000'a\u00a0b'\r\nFROM customer -- 注释\r\nWHERE id = 1; -- done"
    assert await row(reader, shop, statement) == ["Ann", "a\u00a0b"]


async def test_a_parameter_of_the_wrong_shape_is_named(reader, shop):
    with pytest.raises(WorkflowError, match=":ids") as caught:
        await row(reader, shop, "SELECT 1 FROM digit WHERE d IN :ids", ids=[{"id": 1}])
    assert caught.value.code == Code.TYPE_MISMATCH


async def test_mysql_cuts_nothing_in_silence(reader, reader_with, shops):
    shop = shops("mysql")
    joined = "SELECT length(group_concat('abcd' SEPARATOR '')) FROM digit a, digit b, digit c"
    assert await row(reader, shop, joined) == [4000]
    with pytest.raises(WorkflowError, match="MAX_FIELD_BYTES"):
        await row(await reader_with(sql={"max_field_bytes": 100}), shop, joined)
    result = await reader.read(shop.source(), "SELECT CAST(:d AS DATE)", {"d": "19/19/2025"})
    assert "19/19/2025" in result.warnings[0]
