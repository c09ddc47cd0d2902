// Shows the page that the address names. A string only ever becomes a text node or an attribute's value.

import { AdaptersPage } from './adapters.js';
import { address } from './address.js';
import { ConversationPage } from './conversation.js';
import { ListPage } from './list.js';
import { problems } from './live.js';
import { keepPlace } from './place.js';
import { useLayoutEffect, useRef } from './vendor/hooks.js';
import { h, render } from './vendor/preact.js';
import { tab } from './widgets.js';

function Dashboard() {
  const { path, query, visit } = address.use();
  const [, section, id] = path.split('/');
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => void (visit > 0 && main.current?.focus({ preventScroll: true })), [path]);

  const isAdapters = section === 'adapters';
  const page = section === 'c' && id ? h(ConversationPage, { key: id, id, query, visit }) : h(isAdapters ? AdaptersPage : ListPage, { query, visit });
  return [
    h(
      'header',
      { class: 'top' },
      h('a', { class: 'brand', href: '#/' }, h('img', { src: 'icon.svg', alt: '', width: 22, height: 22 }), h('span', null, 'pleat')),
      h('nav', { class: 'tabs', 'aria-label': 'Pages' }, tab('Conversations', '#/', !isAdapters), tab('Adapters', '#/adapters', isAdapters), tab('Metrics', 'metrics', false)),
    ),
    h('main', { tabindex: -1, ref: main }, page),
    h(Problem, null),
  ];
}

function Problem() {
  const [problem] = problems.use().values();
  return h('p', { class: 'problem', role: 'alert', hidden: !problem }, problem);
}

keepPlace();
render(h(Dashboard, null), /** @type {HTMLElement} */ (document.querySelector('#dashboard')));
