import js from '@eslint/js';
import globals from 'globals';

const asText = 'Conversation text must stay text: pass it to h() as a child.';

export default [
  { ignores: ['**/vendor/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-eval': 'error',
      'no-restricted-syntax': ['error', { selector: 'Identifier[name="dangerouslySetInnerHTML"]', message: asText }],
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'setHTMLUnsafe'].map((property) => ({ property, message: asText })),
      ],
    },
  },
  { files: ['tests/**'], languageOptions: { globals: globals.node } },
];
