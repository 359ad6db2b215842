export const without = <T>(list: T[], index: number): T[] => list.toSpliced(index, 1);

export function swapped<T>(list: T[], a: number, b: number): T[] {
  const [first, second] = [list[a], list[b]];
  return first === undefined || second === undefined ? list : list.with(a, second).with(b, first);
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** `stem`, or the first of `stem_2`, `stem_3`… that is not taken. */
export function freeName(stem: string, taken: Iterable<string>): string {
  const used = new Set(taken);
  let name = stem;
  for (let count = 2; used.has(name); count++) name = `${stem}_${count}`;
  return name;
}
