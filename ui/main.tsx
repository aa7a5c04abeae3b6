import { render } from 'preact';
import { App } from './app.js';

const root = document.getElementById('app') as HTMLElement;
const show = (isPrinting: boolean): void => render(<App isPrinting={isPrinting} />, root);

// Rendering from the root is immediate, so the long lists are there before the browser prints.
addEventListener('beforeprint', () => show(true));
addEventListener('afterprint', () => show(false));
show(false);
