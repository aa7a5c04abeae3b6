import type { VNode } from 'preact';
import { useEffect, useErrorBoundary, useMemo, useRef } from 'preact/hooks';
import { Header } from './components/header.js';
import { Icon } from './components/icon.js';
import { Empty, Heading, Link, Time } from './components/parts.js';
import { PageContext, usePage } from './context.js';
import { Estate } from './estate.js';
import { hrefOf, type Route, useRoute, VIEWS, type View } from './route.js';
import { IS_LIVE, useSource } from './source.js';
import { Changes } from './views/changes.js';
import { Coverage } from './views/coverage.js';
import { Grants } from './views/grants.js';
import { Members } from './views/members.js';
import { Overview } from './views/overview.js';
import { Resources } from './views/resources.js';
import { Review } from './views/review.js';
import { count, visible } from './words.js';

const COMPONENTS: Record<View, () => VNode> = {
  overview: Overview,
  grants: Grants,
  members: Members,
  resources: Resources,
  changes: Changes,
  review: Review,
  coverage: Coverage,
};

export function App({ isPrinting }: { isPrinting: boolean }): VNode {
  const [route, navigate] = useRoute();
  const source = useSource(IS_LIVE ? route.at : undefined);
  const { data, error } = source;
  const estate = useMemo(() => data && new Estate(data), [data]);
  const main = useRef<HTMLElement>(null);
  const { view, member, resource } = route;
  const place = hrefOf({ view, member, resource });
  useEffect(() => {
    document.title = `${VIEWS[view]} · Access report · Holdfast`;
    scrollTo(0, 0);
    // The link that was followed has left the page, which would send the keyboard's focus back to the top.
    if (place !== '#view=overview' && document.activeElement === document.body)
      main.current?.focus({ preventScroll: true });
  }, [place, view]);
  return (
    <>
      <Header route={route} navigate={navigate} source={source} />
      <main ref={main} tabIndex={-1} aria-busy={!data && !error}>
        {estate ? (
          <PageContext.Provider value={{ estate, route, navigate, isPrinting }}>
            <Notices error={error} />
            <Current key={view} />
          </PageContext.Provider>
        ) : (
          <Waiting error={error} route={route} />
        )}
      </main>
      {data && (
        <footer>
          As of <Time time={data.at} withClock />, from {visible(data.source)}. It covers{' '}
          {count(data.covered.targets.length, 'target')}, with {count(data.notCovered.length, 'gap')}. This page changes
          nothing.
        </footer>
      )}
    </>
  );
}

function Current(): VNode {
  const [fault] = useErrorBoundary();
  const Component = COMPONENTS[usePage().route.view];
  if (!fault) return <Component />;
  return (
    <Heading title="This view could not be shown">
      That is a fault in Holdfast; please report it. holdfast report -o csv has the same grants. ({String(fault)})
    </Heading>
  );
}

function Waiting({ error, route }: { error: string | undefined; route: Route }): VNode {
  if (!error) {
    return (
      <div role="status">
        <Heading title="Reading the store…">
          A large estate takes a few seconds. If this lasts, look at the terminal where holdfast ui runs.
        </Heading>
      </div>
    );
  }
  return (
    <div role="alert" class="stack">
      <Heading title="The report could not be made" />
      <div class="card">
        <Empty title={visible(error)}>
          {route.at ? (
            <a href={hrefOf({ ...route, at: undefined })}>Back to the present</a>
          ) : (
            IS_LIVE && 'This page keeps trying.'
          )}
        </Empty>
      </div>
    </div>
  );
}

/** The notices that every view shows. */
function Notices({ error }: { error: string | undefined }): VNode {
  const { estate, route } = usePage();
  const { filter, isPast, at, notCovered } = estate.data;
  const only = [filter.members.join(', '), filter.target].filter(Boolean).join(' on ');
  return (
    <>
      {error && (
        <p class="notice danger" role="alert">
          <Icon name="alert" /> This is no longer live. {visible(error)}
        </p>
      )}
      {isPast && (
        <p class="notice info">
          This is the past: access as it was on <Time time={at} withClock />.{' '}
          {IS_LIVE && <a href={hrefOf({ ...route, at: undefined })}>Back to the present</a>}
        </p>
      )}
      {only && <p class="notice info">This report holds only the access of {visible(only)}.</p>}
      {notCovered[0] && !['overview', 'coverage'].includes(route.view) && (
        <p class="notice">
          <Icon name="alert" /> Something may be missing here: this report has {count(notCovered.length, 'gap')}.{' '}
          <Link to={{ view: 'coverage' }}>See what is not covered</Link>
        </p>
      )}
    </>
  );
}
