// Numbers for people to read, and axes.

const MISSING = "–";
const NANOSECONDS = new Map([["ns", 1], ["us", 1e3], ["ms", 1e6], ["s", 1e9]]);
const TIMES = [[" ns", 1], [" µs", 1e3], [" ms", 1e6], [" s", 1e9]];
const PREFIXES = [["", 1], ["k", 1e3], ["M", 1e6], ["G", 1e9], ["T", 1e12], ["P", 1e15]];
const TO_EVEN = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3, roundingMode: "halfEven" });

const isTime = (unit) => NANOSECONDS.has(unit);
const plural = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

// `trimmed` is for an axis, whose values are round but may differ only in a late digit.
function digits(value, trimmed) {
  if (value === 0) return "0";
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15) return value.toExponential(trimmed ? 1 : 2);
  if (trimmed) return String(Number(value.toPrecision(9)));
  if (Math.abs(value) >= 999.5) return Math.round(value).toLocaleString("en-US");
  // An exact tie goes to the even digit, as in the sentences that Python wrote for the page.
  return Number.isInteger(value * 64) ? TO_EVEN.format(value) : value.toPrecision(3);
}

function scaled(value, steps, trimmed) {
  const [suffix, size] = steps.find((step) => Math.abs(value) < 999.5 * step[1]) ?? steps.at(-1);
  return digits(value / size, trimmed || (size === 1 && Number.isInteger(value))) + (value ? suffix : "");
}

const number = (value, trimmed) => (known(value) ? scaled(value, PREFIXES, trimmed) : MISSING);
const count = (value) => (Number.isInteger(value) && value < 1e7 ? value.toLocaleString("en-US") : number(value));

function quantity(value, unit, trimmed) {
  if (!known(value)) return MISSING;
  if (!isTime(unit)) return number(value, trimmed);
  if (unit === settings.unit) return `${digits(value, trimmed)} ${unit}`;
  return scaled(value * NANOSECONDS.get(unit), TIMES, trimmed);
}

const time = (nanoseconds, trimmed) => (known(nanoseconds) ? scaled(nanoseconds, TIMES, trimmed) : MISSING);

// Maps values from `low` to `high` onto 0 to 1, and back.
function axis(low, high, log) {
  const [to, from] = log ? [Math.log, Math.exp] : [(value) => value, (value) => value];
  const span = to(high) - to(low);
  return {
    fraction: (value) => (span ? (to(Math.min(high, Math.max(low, value))) - to(low)) / span : 0.5),
    value: (fraction) => from(to(low) + fraction * span),
    ticks: (most) => (!span ? [low] : log ? logTicks(low, high, most) : linearTicks(low, high, most)),
  };
}

// A logarithmic axis has no place for 0, so this gives it one at the left, apart from the rest.
const [ZERO_AT, ZERO_ROOM] = [0.03, 0.12];

function withZero(scale) {
  const fraction = (value) => (value > 0 ? ZERO_ROOM + (1 - ZERO_ROOM) * scale.fraction(value) : ZERO_AT);
  return { fraction, ticks: (most) => [0, ...scale.ticks(most).filter((tick) => fraction(tick) > 0.16)] };
}

function linearTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= most * 1.0001);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function logTicks(low, high, most) {
  const decades = Math.log10(high / low);
  if (decades < 0.9) return linearTicks(low, high, most - 1);
  const factors = [[1, 2, 5], [1, 3]].find((each) => each.length * decades <= most) ?? [1];
  const stride = Math.ceil(decades / most);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    if (power % stride === 0) ticks.push(...factors.map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => tick >= low * 0.999 && tick <= high * 1.001);
}

// The axis that holds all `values`: logarithmic, unless some are negative or they are close together.
function axisFor(values) {
  let [low, least, high] = [Infinity, Infinity, -Infinity];
  for (const value of values.filter(known)) {
    [low, high] = [Math.min(low, value), Math.max(high, value)];
    if (value > 0) least = Math.min(least, value);
  }
  if (low > high) return null;
  if (low < 0 || high < 10 * least) return axis(Math.min(low, 0), high, false);
  return low > 0 ? axis(least, high, true) : withZero(axis(least, high, true));
}
