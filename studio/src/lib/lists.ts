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

/** Hands out names: `stem`, or the first of `stem_2`, `stem_3`… that is neither taken nor handed out before. */
export function freeNames(taken: Iterable<string>): (stem: string) => string {
  const used = new Set(taken);
  const counts = new Map<string, number>();
  return (stem) => {
    let [name, count] = [stem, counts.get(stem) ?? 1];
    while (used.has(name)) name = `${stem}_${++count}`;
    counts.set(stem, count);
    used.add(name);
    return name;
  };
}

export const freeName = (stem: string, taken: Iterable<string>): string => freeNames(taken)(stem);
