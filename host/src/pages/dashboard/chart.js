// The size of the context in each request, with and without pleat.

import { count, moment } from './figures.js';
import { useLayoutEffect, useRef, useState } from './vendor/hooks.js';
import { h } from './vendor/preact.js';

/** @import { Point } from './api.js' */
/** @typedef {{x: (index: number) => number, y: (tokens: number) => number}} Scales */

const HEIGHT = 180;
const MARGIN = { top: 14, right: 14, bottom: 22, left: 42 };
/** Folds closer than this many pixels share a name; at a third of it they share a ring too. */
const FOLD_GAP = 42;
const DROPS = {
  assumed: 'Without pleat, the agent would have compacted its history here, so the estimate drops.',
  client: 'The agent shortened its own history here.',
};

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

/** @param {{points: Point[], inherited: number}} props There is at least one point. A fork inherits the first few. */
export function Chart({ points, inherited }) {
  const plot = useRef(/** @type {SVGSVGElement | null} */ (null));
  const [width, setWidth] = useState(0);
  /** The request that is pointed at, or else the latest is described. */
  const [chosen, setChosen] = useState(/** @type {number | null} */ (null));
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width - MARGIN.left - MARGIN.right));
    if (plot.current) observer.observe(plot.current);
    return () => observer.disconnect();
  }, []);

  const last = points.length - 1;
  const shown = Math.min(chosen ?? last, last);
  const most = points.reduce((most, point) => Math.max(most, point.context_tokens, point.baseline_tokens), 1);
  const step = tickStep(most, 4);
  const top = Math.ceil(most / step) * step;
  /** @type {Scales} */
  const { x, y } = {
    x: (index) => MARGIN.left + (width * index) / Math.max(1, last),
    y: (tokens) => MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - tokens / top),
  };
  /** @type {(size: (point: Point) => number) => string} */
  const line = (size) => points.map((point, index) => `${x(index).toFixed(1)},${y(size(point)).toFixed(1)}`).join(' ');
  /** @type {(index: number) => string} */
  const upright = (index) => `M${x(index)},${MARGIN.top}V${y(0)}`;
  const sent = line((point) => point.context_tokens);
  const drawing = width > 0 && [
    ticks(step, top).map((tokens) => [
      h('path', { class: 'grid', d: `M${MARGIN.left},${Math.round(y(tokens)) + 0.5}h${width}` }),
      h('text', { x: MARGIN.left - 8, y: y(tokens) + 4, 'text-anchor': 'end' }, count(tokens)),
    ]),
    ticks(tickStep(points.length, width / 90), points.length).map((number) => number > 0 && h('text', { x: x(number - 1), y: HEIGHT - 4, 'text-anchor': 'middle' }, number)),
    h('path', { class: 'under-sent', d: `M${x(0)},${y(0)} ${sent} V${y(0)}` }),
    h('path', { class: 'unfolded', d: `M${line((point) => point.baseline_tokens)}` }),
    h('path', { class: 'sent', d: `M${sent} h0`, 'stroke-linecap': 'round' }),
    inherited > 0 && [
      h('rect', { class: 'inherited', x: x(0), y: MARGIN.top, width: x(inherited - 1) - x(0), height: y(0) - MARGIN.top }),
      h('path', { class: 'cursor', d: upright(inherited - 1) }),
      h('text', { x: x(inherited - 1), y: MARGIN.top - 4, 'text-anchor': 'middle' }, 'fork'),
    ],
    chosen !== null && h('path', { class: 'cursor', d: upright(shown) }),
    points.map(({ drop }, index) => drop && h('path', { class: `drop ${drop}`, d: `M${x(index - 1)},${y(points[index - 1].baseline_tokens) - 5}l5,5 -5,5 -5,-5z` })),
    [...foldMarks(points, { x, y })],
  ];

  /** @type {(index: number) => void} */
  const choose = (index) => setChosen(Math.max(0, Math.min(last, index)));
  const onPointerMove = (/** @type {PointerEvent} */ event) => {
    const along = (event.clientX - (plot.current?.getBoundingClientRect().left ?? 0) - MARGIN.left) / width;
    choose(Math.round(along * last));
  };
  const onKeyDown = (/** @type {KeyboardEvent} */ event) => {
    const tenth = Math.ceil(points.length / 10);
    const move = { ArrowLeft: -1, ArrowRight: 1, PageDown: -tenth, PageUp: tenth, Home: -Infinity, End: Infinity }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    choose(shown + move);
  };
  const release = () => setChosen(null);
  const readout = describe(points[shown], shown, inherited);
  const slider = { 'aria-label': 'Context size by request', 'aria-valuemin': 1, 'aria-valuemax': last + 1, 'aria-valuenow': shown + 1, 'aria-valuetext': readout };
  const keys = Object.entries({ sent: 'Sent', unfolded: 'Without pleat', fold: 'Fold' }).map(([kind, label]) => h('span', { class: `muted key ${kind}` }, label));
  const notes = Object.entries(DROPS).map(([kind, note]) => points.some(({ drop }) => drop === kind) && h('p', { class: `muted key drop ${kind}` }, note));
  return h(
    'section',
    { class: 'card padded chart' },
    h('header', null, h('h2', null, 'Context per request'), keys),
    h('svg', { ref: plot, tabindex: 0, role: 'slider', ...slider, onPointerMove, onKeyDown, onPointerLeave: release, onBlur: release }, drawing),
    h('p', { class: 'muted readout' }, readout),
    notes,
  );
}

/** @type {(point: Point, index: number, inherited: number) => string} */
function describe({ time, context_tokens, baseline_tokens, folds }, index, inherited) {
  const request = `Request ${index + 1}${index < inherited ? ', before the fork' : ''}, ${moment(time)}`;
  return `${request}: ${count(context_tokens)} tokens sent, ${count(baseline_tokens)} without pleat.${folds ? ` Made ${folds.join(', ')}.` : ''}`;
}

/**
 * @param {Point[]} points
 * @param {Scales} scales
 */
function* foldMarks(points, { x, y }) {
  let [lastRing, lastName] = [-Infinity, -Infinity];
  for (const [index, { folds, context_tokens }] of points.entries()) {
    const [cx, cy] = [x(index), y(context_tokens)];
    if (!folds || cx - lastRing < FOLD_GAP / 3) continue;
    lastRing = cx;
    yield h('circle', { cx, cy, r: 3.5 });
    if (cx - lastName < FOLD_GAP) continue;
    lastName = cx;
    yield h('text', { class: 'fold-name', x: cx, y: cy - 14, 'text-anchor': 'middle' }, folds[0] + (folds.length > 1 ? '+' : ''));
  }
}
