import { expect, test } from "vitest";
import { asObject, parse, parseNumber, renameKey, stringify, withKey } from "./json";

test.each([
  '{"id":9007199254740993,"low":-1180591620717411303424,"safe":9007199254740991}',
  '{"2024":1,"total":2,"2023":{"10":[],"9":null}}',
  '["12345678901234567890","a\\"1\\": 12345678901234567890",0.1234567890123456,1e+21]',
  '{"__proto__":{"1":2},"constructor":12345678901234567890}',
  "12345678901234567890",
  "[0.14285714285714285,-9007199254740993]",
])("%s comes back as it was", (text) => {
  expect(stringify(parse(text))).toBe(text);
});

test("an edit keeps the order of keys that look like numbers", () => {
  const years = asObject(parse('{"2024":1,"2023":2,"x":3}'));
  expect(stringify(withKey(withKey(years, "2024", 5), "1", 0))).toBe('{"2024":5,"2023":2,"x":3,"1":0}');
  expect(stringify(renameKey(withKey(years, "2024", undefined), "x", "7"))).toBe('{"2023":2,"7":3}');
});

test.each([
  [" 12 ", 12],
  ["１２．５", 12.5],
  ["-.5", -0.5],
  ["9007199254740993", 9007199254740993n],
  ["1,200", undefined],
  ["1e999", undefined],
  ["", undefined],
])("a typed %j is %s", (typed, number) => {
  expect(parseNumber(typed)).toBe(number);
});
