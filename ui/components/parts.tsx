import type { ComponentChildren, VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { usePage } from '../context.js';
import { hrefOf, type Route } from '../route.js';
import { captionOf, count, day, moment, number, shortName, visible } from '../words.js';
import { Icon } from './icon.js';

type Children = { children?: ComponentChildren };
export type Tone = 'danger' | 'warning' | 'good' | 'info' | 'neutral';

/** A link within the page. It stays at the past moment, if one is shown. */
export function Link({ to, children, ...rest }: { to: Route; class?: string; title?: string } & Children): VNode {
  return (
    <a href={hrefOf({ at: usePage().route.at, ...to })} {...rest}>
      {children}
    </a>
  );
}

export function Badge({ tone, children }: { tone: Tone } & Children): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Card({
  title,
  aside,
  children,
}: { title: ComponentChildren; aside?: ComponentChildren } & Children): VNode {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        {aside && <div class="aside">{aside}</div>}
      </header>
      {children}
    </section>
  );
}

export function Heading({
  title,
  actions,
  children,
}: { title: ComponentChildren; actions?: ComponentChildren } & Children): VNode {
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        <p>{children}</p>
      </div>
      {actions && <div class="actions">{actions}</div>}
    </div>
  );
}

export function Empty({ title, children }: { title: string } & Children): VNode {
  return (
    <div class="state">
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}

/** For a list that its filters have emptied. */
export function NoMatch({ what }: { what: string }): VNode {
  const { view, member, resource } = usePage().route;
  return (
    <Empty title={`No ${what} match`}>
      Try fewer words, or <Link to={{ view, member, resource }}>clear the search and the filters</Link>.
    </Empty>
  );
}

export function Time({ time, withClock }: { time: string; withClock?: boolean }): VNode {
  return (
    <time dateTime={time} title={time}>
      {withClock ? moment(time) : day(time)}
    </time>
  );
}

/** A long name may break after its separators. */
export function Breakable({ text }: { text: string }): VNode {
  return (
    <>
      {visible(text)
        .split(/(?<=\/)|(?=@|\.\w{8})/)
        .flatMap((part) => [part, <wbr key={undefined} />])}
    </>
  );
}

export function Name({ name, to, caption }: { name: string; to: Route; caption?: string | undefined }): VNode {
  return (
    <>
      <Link to={to} class="name" title={name}>
        <Breakable text={shortName(name)} />
      </Link>
      <small>{visible(caption ?? captionOf(name))}</small>
    </>
  );
}

/** A change's `ref` is untrusted text, so only an https address becomes a link. A commit's id is shortened. */
export function Reference({ text }: { text: string }): VNode {
  if (!/^https:\/\/[^\s@\\]+$/.test(text)) return <Breakable text={text} />;
  return (
    <a href={text} target="_blank" rel="noreferrer noopener">
      <Breakable text={text.slice('https://'.length).replace(/(?<=\/[0-9a-f]{7})[0-9a-f]{33}$/, '')} />
    </a>
  );
}

const COPIED_MS = 2000;

export function Command({ label, line }: { label: string; line: string }): VNode {
  const [state, setState] = useState<'Copy' | 'Copied' | 'Selected'>('Copy');
  const code = useRef<HTMLElement>(null);
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(line);
      setState('Copied');
    } catch {
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setState('Selected');
    }
    setTimeout(() => setState('Copy'), COPIED_MS);
  };
  return (
    <div class="command">
      <span>{label}</span>
      <code ref={code}>
        {visible(line)
          .split(/( )/)
          .map((word, index) => (word === ' ' ? word : <span key={index}>{word}</span>))}
      </code>
      <button type="button" class="quiet" onClick={copy} aria-live="polite">
        <Icon name={state === 'Copy' ? 'copy' : 'check'} />
        {state}
        <span class="hidden"> the command: {label}</span>
      </button>
    </div>
  );
}

export interface Option {
  value: string | undefined;
  label: string;
  amount: number;
}

/** One of a few filters, kept in the address. Those that match nothing are left out. */
export function Chips({
  label,
  field,
  options,
}: {
  label: string;
  field: 'status' | 'kind' | 'decision';
  options: Option[];
}): VNode {
  const { route, navigate } = usePage();
  return (
    <fieldset class="chips" aria-label={label}>
      {options
        .filter(({ value, amount }) => amount > 0 || value === undefined || value === route[field])
        .map(({ value, label: text, amount }) => (
          <button
            type="button"
            key={text}
            aria-pressed={route[field] === value}
            onClick={() => navigate({ ...route, [field]: value })}
          >
            {text} <span>{number(amount)}</span>
          </button>
        ))}
    </fieldset>
  );
}

const PRINTED = 2000;

/** The start of a long list, and the button that shows more. A printed page gets up to PRINTED rows. */
export function usePaged<Item>(items: readonly Item[], step: number): [Item[], VNode | null] {
  const { isPrinting, route } = usePage();
  const address = hrefOf(route);
  const [asked, setAsked] = useState({ address, size: step });
  const size = isPrinting ? PRINTED : asked.address === address ? asked.size : step;
  const more = items.length > size && (
    <p class="more">
      Showing {number(size)} of {count(items.length, 'row')}.
      {isPrinting && ' holdfast report -o csv lists every grant.'}
      <button type="button" onClick={() => setAsked({ address, size: size + 4 * step })}>
        Show more
      </button>
    </p>
  );
  return [items.slice(0, size), more || null];
}
