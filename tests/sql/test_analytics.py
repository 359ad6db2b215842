"""An analyst's ordinary queries are never refused, and give as many rows as the database itself gives."""

EVERYWHERE = """
SELECT c.name, SUM(s.total) spent FROM customer c JOIN sale s ON s.id = c.id GROUP BY c.name HAVING SUM(s.total) > 6
SELECT * FROM sale RIGHT JOIN customer USING (id) ORDER BY 1
SELECT * FROM digit, sale NATURAL JOIN customer
SELECT RANK() OVER (PARTITION BY id ORDER BY total DESC), LAG(total) OVER w FROM sale WINDOW w AS (ORDER BY sold_on)
SELECT 100.0 * SUM(total) / SUM(SUM(total)) OVER () AS 占比 FROM sale GROUP BY id ORDER BY 占比 DESC
SELECT AVG(total) OVER (ORDER BY sold_on ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM sale
WITH RECURSIVE n AS (SELECT 1 AS i UNION SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n, customer
WITH top AS (SELECT id, SUM(total) total FROM sale GROUP BY 1) SELECT c.*, total FROM top JOIN customer c USING (id)
WITH payroll AS (SELECT 1 AS pay) SELECT * FROM payroll
SELECT email FROM supplier UNION SELECT name FROM customer ORDER BY email
SELECT id FROM customer EXCEPT SELECT id FROM sale INTERSECT SELECT d FROM digit
SELECT CASE WHEN total > 10 THEN 'big' END size, COUNT(DISTINCT(id)), NULLIF(MAX(id), 0) FROM sale GROUP BY 1
SELECT 1 FROM customer c WHERE NOT EXISTS(SELECT 1 FROM sale WHERE id = c.id) OR(name NOT IN('x')) ORDER BY(name)
SELECT 'delete; into' AS updated_at, REPLACE(name, 'a', 'b'), CAST(id AS DECIMAL(9, 2)) FROM customer /* DROP x; */
SELECT COUNT(*) count, MIN(sold_on) date, MAX(total) value, 1 AS year, 2 anti, 3 AS comment FROM sale semi
SELECT name FROM customer WHERE name LIKE '%!%%' ESCAPE '!' OR (id, 1) IN (SELECT 1, 1)
"""
ONLY = {
    "sqlite": """
SELECT strftime('%Y-%m', sold_on) m, date(sold_on, '+1 month'), julianday('now'), total(total) FROM sale GROUP BY m
SELECT json_group_array(json_object('n', name)), upper('{"a":"b"}' ->> '$.a'), '[1]' -> '$[#-1]' FROM customer
SELECT *, j.value FROM customer c, json_each('[1,2]') AS j WHERE j.value > 1 ORDER BY 1
SELECT group_concat(DISTINCT country), printf('%.2f', 1), iif(1, 2, 3), count() FILTER (WHERE id > 1) FROM customer
SELECT [name], `name`, rowid FROM main.customer WHERE country == "DE" ORDER BY name COLLATE NOCASE LIMIT 1, 2
WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n
""",
    "postgres": """
SELECT date_trunc('month', sold_on)::date, EXTRACT(YEAR FROM sold_on), sold_on + INTERVAL '1 day' FROM sale
SELECT now() AT TIME ZONE 'UTC', make_interval(days => 1), now()::timestamp(0), DATE '2025-01-01', 1::numeric(3, 1)
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total), count(*) FILTER (WHERE id > 1), count(s.*) FROM sale s
SELECT DISTINCT ON (country) * FROM customer ORDER BY country, id DESC NULLS LAST
SELECT country, GROUPING(country) FROM customer GROUP BY GROUPING SETS ((country), ())
SELECT * FROM customer c LEFT JOIN LATERAL (SELECT total FROM sale s WHERE s.id = c.id LIMIT 1) l ON true
SELECT c.name, c.email, count(*) FROM customer c JOIN sale USING (id) GROUP BY c.id
SELECT * FROM customer, unnest(ARRAY[1, 2]) WITH ORDINALITY u(x, n), generate_series(1, 2) g
SELECT json_agg(s ORDER BY id), string_agg(id::text, ',' ORDER BY id), (array_agg(id))[1] FROM sale s
SELECT upper(j -> 'a' ->> 0), j #>> '{a,0}', j @> '{}', j ?| ARRAY['a'] FROM (SELECT '{"a":[1]}'::jsonb j) t
SELECT e.key, e.value, r.a FROM jsonb_each('{"a":1}') e, jsonb_to_recordset('[{"a":1}]') AS r(a int)
SELECT substring(name FROM '[a-z]+'), trim(BOTH 'x' FROM name) FROM customer WHERE name ILIKE ANY (ARRAY['%a%'])
(SELECT name FROM public.customer LIMIT 1) UNION ALL (SELECT 'x') ORDER BY 1 FETCH FIRST 5 ROWS ONLY
WITH v(a, b) AS (VALUES (1, 2), (3, 4)) SELECT b, email FROM v JOIN customer ON id = a
WITH sale AS (SELECT * FROM sale TABLESAMPLE SYSTEM (100)) SELECT * FROM sale
""",
    "mysql": """
SELECT DATE_FORMAT(sold_on, '%Y-%m'), sold_on - INTERVAL (1 + 1) DAY, TIMESTAMPDIFF(DAY, sold_on, NOW()) FROM sale
SELECT GROUP_CONCAT(DISTINCT name, id ORDER BY name DESC SEPARATOR '; '), IF(1, 2, 3), 3 DIV 2 FROM customer
SELECT CONVERT('1', SIGNED), CONVERT('a' USING utf8mb4), CAST(1 AS UNSIGNED), _utf8mb4'a' COLLATE utf8mb4_bin
SELECT country, COUNT(*) FROM customer GROUP BY country WITH ROLLUP
SELECT JSON_ARRAYAGG(name), JSON_UNQUOTE(JSON_EXTRACT('{"a":1}', '$.a')), JSON_OBJECTAGG(id, name) FROM customer
SELECT * FROM JSON_TABLE('[{}]', '$[*]' COLUMNS (n FOR ORDINALITY, a INT PATH '$.a' DEFAULT '0' ON EMPTY)) AS j
SELECT `name`, "text", 'it\\'s' AS 'my col', id AS 2025_id FROM customer WHERE name REGEXP '^A' LIMIT 0, 2 # why
SELECT /*+ NO_ICP(c) */ STRAIGHT_JOIN * FROM customer c FORCE INDEX (PRIMARY), (SELECT 1 FROM DUAL) one
WITH sale AS (SELECT * FROM sale) SELECT * FROM sale
""",
}


async def test_ordinary_queries_pass_a_strict_policy(reader, shop):
    source = shop.source(allowedTables=["customer", "sale", "supplier", "digit"], maskedColumns=["customer.email"])
    for statement in filter(None, (EVERYWHERE + ONLY[shop.kind]).split("\n")):
        result = await reader.read(source, statement, {})
        assert len(result.rows) == len(shop.run(statement)), statement
        assert "secret" not in str(result.rows), statement
