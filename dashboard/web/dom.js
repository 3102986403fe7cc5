// All that the page shows is made here, of text nodes, so that recorded text never becomes markup.

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Partial<HTMLElementTagNameMap[Name]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Name]}
 */
export function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = id => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} name A variable of the theme, such as "grid". */
export const themeColor = name =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {string} color The name of a variable of the theme. */
export function swatch(color) {
  const dot = make('span', {className: 'swatch'});
  dot.style.background = `var(--${color})`;
  return dot;
}

/** @param {number} milliseconds */
const rest = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));

/**
 * Calls that come while `task` runs share one more run, which waits so that the task takes at most a
 * third of the time.
 * @param {() => Promise<void>} task
 */
export function paced(task) {
  let isRunning = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        const start = performance.now();
        await task();
        await rest(Math.min(2 * (performance.now() - start), 2000));
      }
    } finally {
      isRunning = false;
    }
  };
}

/**
 * A test for names: a regular expression in any letter case, or else plain text.
 * @param {string} pattern
 * @returns {(name: string) => boolean}
 */
export function nameMatcher(pattern) {
  const contains = (/** @type {string} */ name) => name.toLowerCase().includes(pattern.toLowerCase());
  try {
    const expression = new RegExp(pattern, 'i');
    return name => contains(name) || expression.test(name);
  } catch (error) {
    return contains;
  }
}
