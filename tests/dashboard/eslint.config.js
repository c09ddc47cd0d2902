import js from '@eslint/js';
import globals from 'globals';

const asText = 'Conversation text must stay text: build nodes with dom.js.';

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-eval': 'error',
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe'].map((property) => ({ property, message: asText })),
      ],
    },
  },
  { files: ['tests/**'], languageOptions: { globals: globals.node } },
];
