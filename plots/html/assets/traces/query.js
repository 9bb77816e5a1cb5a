// What the search and the filter understand.

import { loadArguments } from "./trace.js";

export const QUERY_HELP =
  'Words or a "phrase" in the name or category; -word to exclude; >10us or <1ms for the duration; arg:text for arguments';
const UNITS = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9 };

/** A function that tells whether an event meets every term. */
export async function compile(trace, query) {
  const tests = [];
  for (const [, not, exact, phrase, term] of query.matchAll(/(-(?=\S))?(?:(=?)"((?:[^"]|"")*)"|(\S+))/g)) {
    const text = phrase?.replaceAll('""', '"');
    const test = term ? await termTest(trace, term.toLowerCase()) : (exact ? nameTest : wordTest)(trace, text);
    tests.push(not ? (event) => !test(event) : test);
  }
  return tests.reduce(
    (earlier, test) => (event) => earlier(event) && test(event),
    () => true,
  );
}

async function termTest(trace, term) {
  const [, sign, amount, unit] = term.match(/^([<>])(\d+\.?\d*)(ns|us|µs|ms|s)$/) ?? [];
  const limit = amount * UNITS[unit];
  if (sign === ">") return (event) => trace.duration[event] > limit;
  if (sign === "<") return (event) => trace.duration[event] < limit;
  if (!term.startsWith("arg:")) return wordTest(trace, term);
  const [textOf, word] = [await loadArguments(trace), term.slice(4)];
  return (event) => textOf(event).toLowerCase().includes(word);
}

/** The query for the events of just this name. */
export function queryFor(name) {
  return `="${name.replaceAll('"', '""')}"`;
}

function nameTest(trace, name) {
  const wanted = trace.names.indexOf(name);
  return (event) => trace.nameOf[event] === wanted;
}

function wordTest(trace, text) {
  const word = text.toLowerCase();
  const holds = Uint8Array.from(trace.names, (name, place) =>
    `${name}\n${trace.labels[place]}`.toLowerCase().includes(word),
  );
  return (event) => holds[trace.nameOf[event]] === 1 || holds[trace.category[event]] === 1;
}
