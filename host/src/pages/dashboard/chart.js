// The size of the context in each request, with and without pleat.

import { html, svg } from './dom.js';
import { count, moment } from './figures.js';

/** @import { Point } from './api.js' */

const HEIGHT = 220;
const MARGIN = { top: 10, right: 14, bottom: 22, left: 42 };
/** Folds closer than this many pixels share a name; at a third of it they share a ring too. */
const FOLD_GAP = 42;

/**
 * The least of 1, 2, 5, 10, 20… that divides `range` into at most `parts`.
 * @type {(range: number, parts: number) => number}
 */
function tickStep(range, parts) {
  const least = Math.max(1, range / parts);
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** @type {(step: number, end: number) => number[]} */
const ticks = (step, end) => Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);

export function chart() {
  /** @type {Point[]} */
  let points = [];
  /** @type {number | null} The request that is pointed at, or else the latest is described. */
  let chosen = null;
  const plot = svg('svg', { tabindex: 0, role: 'slider', 'aria-label': 'Context size by request', 'aria-valuemin': 1 });
  const cursor = svg('path', { class: 'cursor' });
  const readout = html('p', 'muted readout');
  const keys = [['sent', 'Sent'], ['unfolded', 'Without pleat'], ['fold', 'Fold']];
  const legend = keys.map(([kind, label]) => html('span', `muted key ${kind}`, label));
  const element = html('section', 'card padded chart', html('header', {}, html('h2', {}, 'Context per request'), ...legend), readout, plot);

  const plotWidth = () => plot.clientWidth - MARGIN.left - MARGIN.right;
  /** @type {(index: number) => number} */
  const x = (index) => MARGIN.left + (plotWidth() * index) / Math.max(1, points.length - 1);

  function draw() {
    element.hidden = points.length === 0;
    if (element.hidden) return;
    const most = points.reduce((most, point) => Math.max(most, point.context_tokens, point.baseline_tokens), 1);
    const step = tickStep(most, 5);
    const top = Math.ceil(most / step) * step;
    /** @type {(tokens: number) => number} */
    const y = (tokens) => MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - tokens / top);
    /** @type {(size: (point: Point) => number) => string} */
    const line = (size) => points.map((point, index) => `${x(index).toFixed(1)},${y(size(point)).toFixed(1)}`).join(' ');
    const sent = line((point) => point.context_tokens);
    const numbers = ticks(tickStep(points.length, plotWidth() / 90), points.length).slice(1);
    plot.replaceChildren(
      ...ticks(step, top).flatMap((tokens) => [
        svg('path', { class: 'grid', d: `M${MARGIN.left},${Math.round(y(tokens)) + 0.5}h${plotWidth()}` }),
        svg('text', { x: MARGIN.left - 8, y: y(tokens) + 4, 'text-anchor': 'end' }, count(tokens)),
      ]),
      ...numbers.map((number) => svg('text', { x: x(number - 1), y: HEIGHT - 4, 'text-anchor': 'middle' }, String(number))),
      svg('path', { class: 'under-sent', d: `M${x(0)},${y(0)} ${sent} V${y(0)}` }),
      svg('path', { class: 'unfolded', d: `M${line((point) => point.baseline_tokens)}` }),
      svg('path', { class: 'sent', d: `M${sent} h0`, 'stroke-linecap': 'round' }),
      cursor,
      ...foldMarks(y),
    );
    choose(chosen);
  }

  /** @param {(tokens: number) => number} y */
  function* foldMarks(y) {
    let [lastRing, lastName] = [-Infinity, -Infinity];
    for (const [index, { folds, context_tokens }] of points.entries()) {
      const [cx, cy] = [x(index), y(context_tokens)];
      if (!folds || cx - lastRing < FOLD_GAP / 3) continue;
      lastRing = cx;
      yield svg('circle', { cx, cy, r: 3.5 });
      if (cx - lastName < FOLD_GAP) continue;
      lastName = cx;
      yield svg('text', { class: 'fold-name', x: cx + 4, y: cy - 14 }, folds[0] + (folds.length > 1 ? '+' : ''));
    }
  }

  /** @param {number | null} index */
  function choose(index) {
    const last = points.length - 1;
    chosen = index === null ? null : Math.max(0, Math.min(last, index));
    const shown = chosen ?? last;
    const { time, context_tokens, baseline_tokens, folds } = points[shown];
    const made = folds ? ` Made ${folds.join(', ')}.` : '';
    readout.textContent = `Request ${shown + 1}, ${moment(time)}: ${count(context_tokens)} tokens sent, ${count(baseline_tokens)} without pleat.${made}`;
    cursor.setAttribute('d', chosen === null ? '' : `M${x(shown)},${MARGIN.top}V${HEIGHT - MARGIN.bottom}`);
    Object.assign(plot, { ariaValueNow: shown + 1, ariaValueMax: last + 1, ariaValueText: readout.textContent });
  }

  plot.onpointermove = (event) => {
    const along = (event.clientX - plot.getBoundingClientRect().left - MARGIN.left) / plotWidth();
    choose(Math.round(along * (points.length - 1)));
  };
  plot.onpointerleave = plot.onblur = () => choose(null);
  plot.onkeydown = (event) => {
    const tenth = Math.ceil(points.length / 10);
    const move = { ArrowLeft: -1, ArrowRight: 1, PageDown: -tenth, PageUp: tenth, Home: -Infinity, End: Infinity }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    choose((chosen ?? points.length - 1) + move);
  };
  new ResizeObserver(draw).observe(element);

  /** @param {Point[]} requests */
  function update(requests) {
    points = requests;
    draw();
  }
  return { element, update };
}
