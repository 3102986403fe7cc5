/** @param {number | string} value JSON has "nan", "inf" and "-inf" as strings. */
export function formatNumber(value, digits = 5) {
  if (typeof value === 'string') return value === 'nan' ? 'NaN' : value;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) return value.toExponential(digits - 1).replace(/\.?0*e/, 'e');
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(digits)));
}

/**
 * A recorded number with every digit.
 * @param {number | string} value
 */
export function formatExactly(value) {
  if (typeof value === 'string') return formatNumber(value);
  return Object.is(value, -0) ? '-0' : String(value);
}

const COUNTS = new Intl.NumberFormat('en-US');

/** @param {number} count */
export const formatCount = count => COUNTS.format(count);

/** @param {number} bytes */
export function formatBytes(bytes) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${formatNumber(bytes / 1024 ** unit, 3)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][unit]}`;
}

/** @param {number} seconds */
export function formatAge(seconds) {
  if (seconds < 100) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/**
 * "2026-12-24 03:00:00.000", in the browser's zone.
 * @param {number} wallTime
 */
export function formatTime(wallTime) {
  const time = wallTime * 1000;
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60000);
  return isNaN(local.getTime()) ? String(wallTime) : local.toISOString().replace('T', ' ').slice(0, -1);
}

/** @param {import('./api.js').Tensor} tensor */
export const formatTensor = tensor => `${tensor.dtype} [${tensor.shape}] ${tensor.preview}`;

/**
 * What an event holds, for people.
 * @param {import('./api.js').LogEvent} event
 * @returns {string}
 */
export function describe({kind, value, digits, text, text_bytes: bytes, request_id: id}) {
  if (kind === 'scalar') return digits || formatExactly(value);
  if (kind === 'histogram') {
    const rest = value.nonfinite ? `, and ${formatCount(value.nonfinite)} not finite` : '';
    return `${formatCount(value.count)} values${rest}`;
  }
  if (kind === 'tensor' && value) return formatTensor(value);
  if (kind === 'request') {
    const [queued, ran] = [value.queue_seconds, value.run_seconds].map(seconds => formatNumber(seconds * 1e3, 3));
    const problem = value.outcome === 'nonfinite' ? 'the reply has a NaN or an infinity' : text;
    return `${value.status} ${value.method} ${id}, queued ${queued} ms, ran ${ran} ms${problem ? `\n${problem}` : ''}`;
  }
  if (text === undefined) return JSON.stringify(value) || '';
  return bytes ? `${text}… (${formatBytes(bytes)} in all)` : text;
}
