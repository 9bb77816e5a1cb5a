// The language of every filter box. A term means what it says, or the whole filter is refused with the reason.

const TIMES = { ns: 1, us: 1e3, µs: 1e3, μs: 1e3, ms: 1e6, s: 1e9, min: 6e10 };
const SIZES = { b: 1, bytes: 1, kb: 2 ** 10, kib: 2 ** 10, mb: 2 ** 20, mib: 2 ** 20, gb: 2 ** 30, gib: 2 ** 30 };
const SCALES = [TIMES, SIZES, { "%": 1, pct: 1, percent: 1 }].map((scale) => new Map(Object.entries(scale)));
const COMPARISONS = {
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  "=": (a, b) => a === b,
  "!=": (a, b) => a !== b,
};
// Two colons belong to a C++ name.
const OPERATOR = /^(?:\s*([<>!=]=|[<>=≥≤≠])|(:)(?!:))\s*/;
const SPELLINGS = { "==": "=", "≥": ">=", "≤": "<=", "≠": "!=" };
const NUMBER = /^[+\-−]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?/i;
const AND = /^(?:and|&&)(?!\S)\s*/i;
const OR = /^(?:or|\|\|?)(?!\S)\s*/i;
const NOT = /^not(?!\S)\s*/i;
const MOST_NAMED = 8;
// Browsers refuse a regular expression that is as long as some kernels' names.
const LONGEST_PATTERN = 1000;

class NotUnderstood extends Error {}

/**
 * Gives { test(row), reading, problem }. `test` is null where the query is empty or has a problem. `subject` has:
 *   columns          { title, group?, shortTitle?, value(row), alias?(row), numeric?, unit?, main? }, for conditions.
 *                    One that names no column is about the `main` one
 *   rows()           all rows, as an iterable
 *   having(fits)     gives the test of whether any text of a row passes fits(text)
 *   hasAny(fits)     whether any row would pass that test
 */
export function compile(query, subject) {
  const whole = query.trim();
  if (!whole) return { test: null, reading: "", problem: "" };
  // A name that is pasted whole is that name, whatever signs and words it holds.
  if (!/^[-"]/.test(whole) && subject.hasAny((text) => text === whole)) {
    return { test: subject.having(containing(whole)), reading: "", problem: "" };
  }
  try {
    const alternatives = readAlternatives(new Input(whole), subject);
    const tests = alternatives.map((terms) =>
      terms.map((term) => term.test).reduce((earlier, test) => (row) => earlier(row) && test(row)),
    );
    const test = tests.reduce((earlier, later) => (row) => earlier(row) || later(row));
    return { test, reading: readingOf(alternatives), problem: "" };
  } catch (error) {
    if (error instanceof NotUnderstood) return { test: null, reading: "", problem: error.message };
    throw error;
  }
}

/** The lists of terms that "or" separates. A row must meet every term of one list. */
function readAlternatives(input, subject) {
  const names = namesOf(subject.columns);
  const alternatives = [[]];
  while (input.take(/^\s*/) && input.rest) {
    const or = input.take(OR);
    const joiner = or ?? input.take(AND);
    if (joiner && !alternatives[0].length) throw lacksTerm(joiner[0]);
    if (or) alternatives.push([]);
    const not = input.take(NOT);
    const keyword = not ?? joiner;
    if (keyword && (!input.rest || [AND, OR, NOT].some((next) => next.test(input.rest)))) throw lacksTerm(keyword[0]);
    const minus = !isNegativeArgument(input.rest, subject) && input.take(/^-(?=\S)/);
    const terms = alternatives.at(-1);
    const term = { ...readTerm(input, subject, names, keyword ? undefined : terms.at(-1)), keyword };
    const negated = Boolean(not) !== Boolean(minus);
    terms.push(negated ? { ...term, test: (row) => !term.test(row), reading: `not ${term.reading}` } : term);
  }
  return alternatives;
}

function lacksTerm(keyword) {
  return new NotUnderstood(`A term is missing beside "${keyword.trim()}". To look for that word, put it in quotes.`);
}

/** Whether a piece of a name comes next, such as the "-2>" of shift<1, -2>. Its minus sign excludes nothing. */
function isNegativeArgument(rest, subject) {
  const [word] = rest.match(/^-\d\w*[>,)]\S*/) ?? [];
  return word !== undefined && subject.hasAny(containing(word));
}

/** How the query was read, and which of its values no row has. Plain words need no explanation. */
function readingOf(alternatives) {
  const all = alternatives.flat();
  if (!all.some((term) => term.column || term.keyword)) return "";
  const joined = (terms) => terms.map((term) => term.reading).join(" and ");
  const bracketed = (terms) => (terms.length > 1 && alternatives.length > 1 ? `(${joined(terms)})` : joined(terms));
  const reading = alternatives.map(bracketed).join(" or ");
  const remarks = all.map((term) => term.remark).filter(Boolean);
  return remarks.length ? `${reading}. ${remarks.join(" ")}` : reading;
}

/** The subject for a plain list. `textsOf(row)` gives the texts in which words are looked for. */
export function listSubject(rows, textsOf, columns = []) {
  const having = (fits) => (row) => textsOf(row).some((text) => text !== null && text !== undefined && fits(`${text}`));
  return { columns, rows: () => rows, having, hasAny: (fits) => rows.some(having(fits)) };
}

/** The query for what has just this name. */
export function exactly(name) {
  return `="${name.replaceAll('"', '""')}"`;
}

/** A column's heading, with that of its group. */
export function titleOf(column) {
  return [column.group, column.title].filter(Boolean).join(" ");
}

/** What is left of a query. */
class Input {
  constructor(text) {
    this.rest = text;
  }

  /** Consumes the pattern if it comes next, and gives the match. */
  take(pattern) {
    const match = this.rest.match(pattern);
    if (match) this.rest = this.rest.slice(match[0].length);
    return match;
  }

  /** A word, or a phrase in quotes, within which two quotes stand for one. */
  takeText() {
    if (!this.rest.startsWith('"')) return this.take(/^\S*/)[0];
    const phrase = this.take(/^"((?:[^"]|"")*)"(?!")/);
    if (!phrase) throw new NotUnderstood("A quote is not closed.");
    return phrase[1].replaceAll('""', '"');
  }
}

function escaped(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function containing(word) {
  if (word.length > LONGEST_PATTERN) return (text) => text.toLowerCase().includes(word.toLowerCase());
  const pattern = new RegExp(escaped(word), "i");
  return (text) => pattern.test(text);
}

/** A column is called by its heading, with or without its group and its closing brackets. The longest come first. */
function namesOf(columns) {
  const names = columns.flatMap((column) => {
    const headings = [titleOf(column), column.title, column.shortTitle ?? ""];
    const all = new Set([...headings, ...headings.map((text) => text.replace(/ \([^()]*\)$/, ""))]);
    return [...all].map((name) => ({ name, column, pattern: `^${escaped(name).replace(/\s+/g, "\\s+")}` }));
  });
  return names.filter(({ name }) => name).sort((a, b) => b.name.length - a.name.length);
}

function readTerm(input, subject, names, previous) {
  if (input.take(/^=(?=")/)) {
    const name = input.takeText();
    return { test: subject.having((text) => text === name), reading: `exactly "${name}"` };
  }
  const start = input.rest;
  const [word] = start.match(/^\S+/);
  try {
    const columns = takeColumns(input, names);
    if (columns.length) return readCondition(input, theOne(columns), subject);
    if (/^[^"<>]+<|^[^"]*\(/.test(word) && subject.hasAny(containing(word))) return readName(input, subject);
    if (/^\(./.test(word)) throw new NotUnderstood('Brackets do not group terms. Write "a c or b c" for "(a or b) c".');
    if (/^[<>!=≥≤≠]+\s*[+\-−]?\.?\d/.test(start))
      return readCondition(input, mainColumn(start, subject, previous), subject);
    if (/^[a-z]+:(?!:)/i.test(word)) throw noTextColumn(word.split(":")[0], subject.columns);
    if (!word.startsWith('"') && /[<>=≥≤≠]/.test(word)) {
      throw noColumn(word.split(/[<>!=≥≤≠]/)[0] || previous?.word, subject.columns);
    }
  } catch (error) {
    // A name such as reduce<512, 1> only looks like a condition.
    const isName = error instanceof NotUnderstood && !/^[<>!=]+$/.test(word) && subject.hasAny(containing(word));
    const closesName = word === ">" && /[<>]/.test(previous?.word ?? "");
    if (!isName && !closesName) throw error;
    input.rest = start;
  }
  const text = input.takeText();
  return { test: subject.having(containing(text)), reading: `"${text}"`, word: word.startsWith('"') ? null : text };
}

/** A name such as shift<1, -2>(int). It goes on while one of its brackets is open, or some row goes on with it. */
function readName(input, subject) {
  const isOpen = (text) => text.split(/[<(]/).length > text.split(/[>)]/).length;
  let [name] = input.take(/^\S+/);
  while (input.rest) {
    const [next] = input.rest.match(/^\s*\S*/);
    const isClosedLater = isOpen(name) && !isOpen(name + input.rest);
    if (!subject.hasAny(containing(name + next)) && (!isClosedLater || startsTerm(input.rest, subject))) break;
    name += input.take(/^\s*\S*/)[0];
  }
  return { test: subject.having(containing(name)), reading: `"${name.replace(/^(.{60}).+/, "$1…")}"`, word: name };
}

/** Whether a keyword or a condition comes next. */
function startsTerm(rest, subject) {
  const ahead = new Input(rest.trimStart());
  if ([AND, OR, NOT, /^[<>]=?\.?\d/].some((start) => start.test(ahead.rest))) return true;
  return takeColumns(ahead, namesOf(subject.columns)).length > 0;
}

/** The columns of the longest name that comes next and has an operator after it. */
function takeColumns(input, names) {
  const found = names.flatMap(({ name, column, pattern }) => {
    const length = input.rest.match(new RegExp(pattern, "i"))?.[0].length;
    return length && OPERATOR.test(input.rest.slice(length)) ? [{ name, column, length }] : [];
  });
  const longest = found.filter(({ length }) => length === found[0].length);
  input.rest = input.rest.slice(found[0]?.length ?? 0);
  // A whole heading wins over the short form of another.
  const whole = longest.filter(({ column, name }) => name === titleOf(column));
  return [...new Set((whole.length ? whole : longest).map(({ column }) => column))];
}

function theOne(columns) {
  if (columns.length > 1) throw new NotUnderstood(`Which column is meant: ${listed(columns, " or ")}?`);
  return columns[0];
}

function mainColumn(condition, { columns }, previous) {
  const main = columns.find((column) => column.main);
  // In "lenght > 5 ms" the word was meant as a column, and in "gemm >5ms" it was not.
  if (previous?.word && (!main || /^\S+\s/.test(condition.replace(/\d.*/, "")))) throw noColumn(previous.word, columns);
  if (!main) throw noColumn("", columns);
  return main;
}

function noColumn(name, columns) {
  const numeric = columns.filter((column) => column.numeric);
  if (!numeric.length)
    return new NotUnderstood("This box has no column of numbers. To look for text, put it in quotes.");
  const alike = name ? numeric.filter((column) => containing(name)(titleOf(column))) : [];
  const fault = name ? `No column is called "${name}".` : "A condition needs a column.";
  return new NotUnderstood(`${fault} Use ${listed(alike.length ? alike : numeric, " or ")}.`);
}

function noTextColumn(name, columns) {
  const worded = columns.filter((column) => !column.numeric);
  const advice = worded.length ? `Use ${listed(worded, " or ")}.` : "Type the word alone.";
  return new NotUnderstood(`No column is called "${name}". ${advice}`);
}

function listed(columns, last) {
  const titles = columns.slice(0, MOST_NAMED).map((column) => `"${titleOf(column)}"`);
  if (columns.length > MOST_NAMED) titles.push("another heading");
  return [titles.slice(0, -1).join(", "), titles.at(-1)].filter(Boolean).join(last);
}

function readCondition(input, column, subject) {
  const [, written, colon] = input.take(OPERATOR) ?? [];
  const sign = SPELLINGS[written] ?? written ?? colon;
  const [test, operand, remark] = (column.numeric ? readLimit : readText)(input, column, sign, subject);
  return { test, column, remark, reading: `${titleOf(column)} ${sign === ":" ? "contains" : sign} ${operand}` };
}

function readText(input, column, sign, subject) {
  const text = input.takeText();
  if (!text || ![":", "=", "!="].includes(sign)) {
    throw new NotUnderstood(`"${titleOf(column)}" holds text, so it takes =, != or : and a word.`);
  }
  const fits = sign === ":" ? containing(text) : (other) => other.toLowerCase() === text.toLowerCase();
  const holds = (row) => fits(`${column.value(row) ?? ""}`) || fits(`${column.alias?.(row) ?? ""}`);
  return [sign === "!=" ? (row) => !holds(row) : holds, `"${text}"`, remarkIfNone(holds, column, subject)];
}

/** Says so if no row passes the test, and lists the column's values where they are few and short. */
function remarkIfNone(test, column, subject) {
  const values = new Set();
  for (const row of subject.rows()) {
    if (test(row)) return "";
    if (values.size <= MOST_NAMED) values.add(column.value(row));
  }
  const quoted = [...values].filter(Boolean).map((value) => `"${value}"`);
  const isShort = quoted.length > 0 && values.size <= MOST_NAMED && quoted.every((value) => value.length <= 30);
  return `There is no such ${titleOf(column).toLowerCase()}${isShort ? `, only ${quoted.join(", ")}` : ""}.`;
}

function readLimit(input, column, sign) {
  const digits = input.take(NUMBER)?.[0];
  if (!digits || !COMPARISONS[sign] || /^[.,\d]/.test(input.rest)) {
    throw new NotUnderstood(`"${titleOf(column)}" takes one of > >= < <= = != and a number such as 1.5.`);
  }
  const amount = Number(digits.replaceAll(",", "").replace("−", "-"));
  const unit = takeUnit(input, column);
  // Without the rounding, 1.1 ms would be 1100000.0000000002 ns.
  const limit = Number((amount * unitFactor(unit, column, amount)).toPrecision(15));
  const compare = COMPARISONS[sign];
  const test = (row) => {
    const value = column.value(row);
    return Number.isFinite(value) && compare(value, limit);
  };
  return [test, `${digits} ${unit || (column.unit ?? "")}`.trim().replace(" %", "%")];
}

/** Whatever touches the number is its unit. After a space, only a known unit is. */
function takeUnit(input, column) {
  const own = column.unit && input.take(new RegExp(`^\\s*(${escaped(column.unit)})(?!\\S)`, "i"));
  if (own) return own[1];
  const [, gap, word] = input.rest.match(/^(\s*)(\S*)/);
  const isUnit =
    SCALES.some((scale) => scale.has(word.toLowerCase())) && !OPERATOR.test(input.rest.slice(gap.length + word.length));
  return !gap || isUnit ? input.take(/^\s*(\S*)/)[1] : "";
}

function unitFactor(unit, column, amount) {
  const [given, own] = [unit.toLowerCase(), (column.unit ?? "").toLowerCase()];
  const title = titleOf(column);
  // Times are shown in whatever unit suits each, unless the heading names one.
  if (!given && amount && SCALES[0].has(own) && !title.endsWith(`${column.unit})`)) {
    throw new NotUnderstood(`"${title}" is a time, so ${amount} needs a unit: ns, us, ms or s.`);
  }
  if (!given || given === own) return 1;
  const scale = SCALES.find((one) => one.has(given) && one.has(own));
  if (scale) return scale.get(given) / scale.get(own);
  const kind = SCALES[0].has(own) ? "is a time" : own ? `is in ${column.unit}` : "has no unit";
  throw new NotUnderstood(`"${title}" ${kind}, so "${unit}" does not fit.`);
}
