import { useEffect, useState } from 'preact/hooks';
import type { PageData } from '../shared/operations/report/page-data.js';

const POLL_MS = 1000;

/** With both fields, `data` is the last that came before the error. With neither, it is loading. */
export interface Source {
  data?: PageData | undefined;
  error?: string | undefined;
}

const embedded = document.getElementById('data');

/** The page is served by `holdfast ui`, and is not a file. */
export const IS_LIVE = !embedded;

function readEmbedded(): Source {
  try {
    return embedded ? { data: JSON.parse(embedded.textContent) } : {};
  } catch {
    return { error: 'This file is damaged. Make it again with holdfast report -o html.' };
  }
}

/** The file's own data or, on the live page, its server's, for as long as the page is in view. */
export function useSource(at: string | undefined): Source {
  const [source, setSource] = useState(readEmbedded);
  useEffect(() => {
    if (!IS_LIVE) return;
    const ending = new AbortController();
    const update = (change: Source): void => {
      if (!ending.signal.aborted)
        setSource((old) => (change.data || old.error !== change.error ? { ...old, ...change } : old));
    };
    setSource({});
    void follow(at, update, ending.signal);
    return () => ending.abort();
  }, [at]);
  return source;
}

async function follow(at: string | undefined, update: (change: Source) => void, signal: AbortSignal): Promise<void> {
  const token = new URLSearchParams(location.search).get('token') ?? '';
  const address = `data?${new URLSearchParams({ token, ...(at && { at }) })}`;
  let etag: string | null = null;
  const poll = async (): Promise<Source> => {
    const response = await fetch(address, { headers: etag ? { 'if-none-match': etag } : {} });
    if (response.status === 304) return { error: undefined };
    if (!response.ok) return { error: await response.text() };
    const data = await response.json();
    etag = response.headers.get('etag');
    return { data, error: undefined };
  };
  const unreachable = { error: 'holdfast ui does not answer. Run it again, and open the new link that it prints.' };
  while (!signal.aborted) {
    if (!document.hidden || !etag) update(await poll().catch(() => unreachable));
    // The past does not change.
    if (at) return;
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
