// Images and sounds.

import {urlOf} from './api.js';
import {dialog} from './controls.js';
import {h} from './render.js';
import {setView, view} from './view.js';

/** @param {import('./api.js').LogEvent} event */
export const mediaOf = ({run, tag, step, kind, value, cursor}) =>
  value.map((/** @type {unknown} */ item, /** @type {number} */ index) => {
    // The fragment tells a step that was written again from its old self.
    const src = `${urlOf('media', {run, tag, step, index})}#${cursor}`;
    if (kind === 'audio') return h('audio', {key: src, src, controls: true, preload: 'metadata'});
    const picture = String(new URLSearchParams({run, tag, step: String(step), index: String(index)}));
    return h(
      'button',
      {className: 'picture', title: 'Enlarge', onclick: () => setView({picture})},
      h('img', {key: src, loading: 'lazy', src, alt: `${tag} at step ${step}`}),
    );
  });

export function pictureDialog() {
  const {run, tag, step, index} = Object.fromEntries(new URLSearchParams(view.picture));
  const title = `${tag} in ${run}, step ${step}, image ${Number(index) + 1}`;
  return dialog(
    'picture',
    title,
    () => setView({picture: ''}),
    h('img', {src: urlOf('media', {run, tag, step, index}), alt: title}),
  );
}
