// The settings section. DSH loads this as a plain script, so it imports nothing but types.

type ReactModule = typeof import("react");
type Child = import("react").ReactNode;

interface PageContext {
  get(name: "connection"): { rpc: { call(channel: string, endpoint: string, payload: object, signal?: AbortSignal): Promise<RpcResult> } };
  locale: { subscribe(heed: () => void): () => void; getSnapshot(): { active: string } };
  slots: { inject(name: string, fill: () => unknown): void; register(spec: object, component: () => Child): unknown };
}

type RpcResult = { ok: true; value: { error?: string } } | { ok: false; error: { message: string } };

interface UsageWindow {
  used_percent: number;
  minutes: number | null;
  resets_at: number | null;
}

interface Overview {
  account: { state: "signed-in" | "signed-out" | "rejected"; email: string | null; plan: string | null };
  attempt: number | null;
  quota: { state: "unknown" | "recent-success" | "exhausted"; resetsAt: number | null };
  limits: { name: string | null; windows: UsageWindow[] }[];
  models: { id: string; name: string; contextWindow?: number; selected: boolean }[];
}

type SignInEvent = { type: "browser"; url: string } | { type: "device"; url: string; code: string } | { type: "notice"; text: string };

declare const __ModuleLoader__: { load(module: { id: string; factory(require: (name: string) => unknown): object }): void };

__ModuleLoader__.load({
  id: "holdfast-dsh",
  factory(require) {
    const React = require("react") as ReactModule;
    const { Button } = require("@deepseek-ai/dsh-client-ui-primitives") as {
      Button: import("react").FC<import("react").ComponentProps<"button"> & { variant: string; size: "sm" }>;
    };

    /** English, then Chinese. */
    const WORDS = {
      intro: ["Use Codex models with your ChatGPT subscription.", "通过你的 ChatGPT 订阅使用 Codex 模型。"],
      "signed-in": ["Signed in", "已登录"],
      "signed-out": ["Not signed in", "尚未登录"],
      rejected: ["The sign-in has ended", "登录已失效"],
      browser: ["Sign in", "登录"],
      device: ["Use a code", "使用设备码"],
      signOut: ["Sign out", "退出登录"],
      cancel: ["Cancel", "取消"],
      openPage: ["Open the sign-in page", "打开登录页面"],
      enterCode: ["Enter this code there:", "在该页面输入设备码："],
      paste: ["If the browser cannot come back here, paste the address that it ends on", "如果浏览器无法返回此处，请粘贴它最后停留的地址"],
      submit: ["Submit", "提交"],
      usage: ["Usage", "用量"],
      refresh: ["Refresh", "刷新"],
      unknown: ["No recent request", "近期没有请求"],
      "recent-success": ["Quota available", "额度可用"],
      exhausted: ["Quota spent", "额度已用完"],
      noLimits: ["Refresh, or send a message, to see the usage windows.", "刷新或发送一条消息后即可看到用量。"],
      used: ["{} used", "已用 {}"],
      resets: ["resets {}", "{} 重置"],
      models: ["Models", "模型"],
      modelsHint: ["The model selector lists these. A session can go on with a model that is not listed.", "模型选择器只列出勾选的模型；已有会话仍可继续使用未列出的模型。"],
      selectAll: ["Select all", "全选"],
      save: ["Save", "保存"],
      saved: ["Saved", "已保存"],
      selectOne: ["Select at least one model", "请至少选择一个模型"],
    } as const;

    const STYLE = `
      .holdfast { display: flex; flex-direction: column; gap: 12px; max-width: 720px; font-size: 14px; line-height: 22px; color: var(--dsw-alias-label-primary) }
      .holdfast :is(h2, h3, p) { margin: 0; font-size: inherit }
      .holdfast :is(h2, h3) { font-weight: 500 }
      .holdfast h2 { font-size: 16px; line-height: 24px }
      .holdfast section { display: flex; flex-direction: column; gap: 10px; padding: 12px 14px; border: 1px solid var(--dsw-alias-border-l2); border-radius: 12px }
      .holdfast :is(header, form, label, .row) { display: flex; align-items: center; gap: 8px }
      .holdfast .end { margin-left: auto; display: flex; align-items: center; gap: 6px; white-space: nowrap }
      .holdfast :is(small, .quiet) { color: var(--dsw-alias-label-tertiary) }
      .holdfast small { font-size: 12px; line-height: 18px }
      .holdfast [role=alert] { color: var(--dsw-alias-state-error-primary) }
      .holdfast .dot { flex: none; width: 8px; height: 8px; border-radius: 50%; background: var(--dsw-alias-state-error-primary) }
      .holdfast .dot.signed-in { background: var(--dsw-alias-state-success-primary) }
      .holdfast [role=meter] { height: 6px; margin-top: 4px; border-radius: 3px; overflow: hidden; background: var(--dsw-alias-border-l2) }
      .holdfast [role=meter] div { height: 100%; background: var(--dsw-alias-label-primary) }
      .holdfast .choices { display: grid; grid-template-columns: repeat(auto-fill, minmax(220px, 1fr)); gap: 4px 16px }
      .holdfast [type=checkbox] { margin: 0; accent-color: var(--dsw-alias-label-primary) }
      .holdfast [type=url] { flex: 1; height: 28px; padding: 0 10px; font: inherit; font-size: 12px; color: inherit; background: none; border: 1px solid var(--dsw-alias-border-l2); border-radius: 8px }
      .holdfast a { color: inherit; text-decoration: underline }
      .holdfast code { font-size: 16px; letter-spacing: 1px; user-select: all }`;

    let ctx: PageContext;
    const language = () => ctx.locale.getSnapshot().active;
    const t = (key: keyof typeof WORDS, value = "") => WORDS[key][language() === "zh" ? 1 : 0].replace("{}", value);
    const resets = (at: number | null) =>
      at && at * 1000 > Date.now() ? t("resets", new Date(at * 1000).toLocaleString(language(), { dateStyle: "medium", timeStyle: "short" })) : "";
    const joined = (...parts: (string | null)[]) => parts.filter(Boolean).join(" · ");

    async function call<Value>(endpoint: string, payload: object = {}, signal?: AbortSignal): Promise<Value> {
      const result = await ctx.get("connection").rpc.call("/holdfast", endpoint, { ...payload, locale: language() }, signal);
      const error = result.ok ? result.value.error : result.error.message;
      if (!result.ok || error) throw new Error(error);
      return result.value as Value;
    }

    /** Makes a call, shows its error if it fails, and reads the overview again. */
    type Act = (endpoint: string, payload?: object) => Promise<boolean>;

    function Section() {
      React.useSyncExternalStore((heed) => ctx.locale.subscribe(heed), language);
      const [overview, setOverview] = React.useState<Overview>();
      const [error, setError] = React.useState("");
      const settle = React.useCallback(async (work: Promise<unknown>) => {
        const problem = await work.then(() => "", (failure: Error) => failure.message);
        setError(problem);
        await call<Overview>("status").then(setOverview, (failure: Error) => setError(failure.message));
        return !problem;
      }, []);
      const act: Act = (endpoint, payload) => settle(call(endpoint, payload));
      React.useEffect(() => void settle(Promise.resolve()), [settle]);

      return (
        <div className="holdfast">
          <style>{STYLE}</style>
          <h2>Codex</h2>
          <p className="quiet">{t("intro")}</p>
          {error && <p role="alert">{error}</p>}
          {overview && (
            <Account {...overview} act={act}>
              {overview.attempt !== null && <SignIn key={overview.attempt} attempt={overview.attempt} act={act} settle={settle} />}
            </Account>
          )}
          {overview?.account.state === "signed-in" && <Usage {...overview} act={act} />}
          {overview && <Models {...overview} act={act} />}
        </div>
      );
    }

    function Account({ account, attempt, act, children }: Overview & { act: Act; children: Child }) {
      const button = (label: keyof typeof WORDS, variant: string, endpoint: string, payload?: object) => (
        <Button key={label} variant={variant} size="sm" onClick={() => act(endpoint, payload)}>{t(label)}</Button>
      );
      let actions = [button("device", "outline", "sign-in", { method: "device" }), button("browser", "primary", "sign-in", { method: "browser" })];
      if (account.state === "signed-in") actions = [button("signOut", "outline", "sign-out")];
      if (attempt !== null) actions = [button("cancel", "outline", "cancel", { attempt })];
      return (
        <section>
          <header>
            <span className={`dot ${account.state}`} />
            <h3>{t(account.state)}</h3>
            <small>{joined(account.email, account.plan)}</small>
            <span className="end">{actions}</span>
          </header>
          {children}
        </section>
      );
    }

    function SignIn({ attempt, act, settle }: { attempt: number; act: Act; settle(work: Promise<unknown>): unknown }) {
      const [events, setEvents] = React.useState<SignInEvent[]>([]);
      const [address, setAddress] = React.useState("");
      React.useEffect(() => {
        const leaving = new AbortController();
        const follow = async (seen: SignInEvent[]): Promise<void> => {
          const news = await call<{ events: SignInEvent[]; hasEnded: boolean }>("observe", { attempt, seen: seen.length }, leaving.signal);
          const all = [...seen, ...news.events];
          setEvents(all);
          return news.hasEnded ? undefined : follow(all);
        };
        const following = follow([]);
        const end = () => leaving.signal.aborted || settle(following);
        following.then(end, end);
        return () => leaving.abort();
      }, [attempt, settle]);

      const submit = (event: import("react").FormEvent) => {
        event.preventDefault();
        void act("paste", { attempt, address });
      };
      return events.map((event, at) =>
        event.type === "notice" ? (
          <small key={at}>{event.text}</small>
        ) : (
          <React.Fragment key={at}>
            <a href={event.url} target="_blank" rel="noreferrer">{t("openPage")}</a>
            {event.type === "device" ? (
              <p className="row">{t("enterCode")}<code>{event.code}</code></p>
            ) : (
              <form onSubmit={submit}>
                <input type="url" required aria-label={t("paste")} placeholder={t("paste")} onChange={({ target }) => setAddress(target.value)} />
                <Button variant="outline" size="sm" type="submit">{t("submit")}</Button>
              </form>
            )}
          </React.Fragment>
        ),
      );
    }

    function Usage({ quota, limits, act }: Overview & { act: Act }) {
      return (
        <section>
          <header>
            <h3>{t("usage")}</h3>
            <small>{joined(t(quota.state), resets(quota.resetsAt))}</small>
            <span className="end"><Button variant="outline" size="sm" onClick={() => act("usage")}>{t("refresh")}</Button></span>
          </header>
          {limits.length === 0 && <small>{t("noLimits")}</small>}
          {limits.flatMap(({ name, windows }) => windows.map((window, at) => <Meter key={`${name}${at}`} name={name} {...window} />))}
        </section>
      );
    }

    function Meter({ name, used_percent, minutes, resets_at }: UsageWindow & { name: string | null }) {
      const used = Math.floor(Math.min(100, Math.max(0, used_percent)));
      const [unit, size] = ([["day", 1440], ["hour", 60]] as const).find(([, each]) => (minutes ?? 0) >= each) ?? ["minute", 1];
      const length = minutes ? Math.round(minutes / size).toLocaleString(language(), { style: "unit", unit, unitDisplay: "long" }) : null;
      const label = joined(name, length);
      return (
        <div>
          <div className="row">{label}<small className="end">{joined(t("used", `${used}%`), resets(resets_at))}</small></div>
          <div role="meter" aria-label={label} aria-valuenow={used}><div style={{ width: `${used}%` }} /></div>
        </div>
      );
    }

    function Models({ models, act }: Overview & { act: Act }) {
      const [draft, setDraft] = React.useState<string[]>();
      const [isSaved, setSaved] = React.useState(false);
      const ids = (keep: (model: Overview["models"][number]) => boolean) => models.filter(keep).map((model) => model.id);
      const chosen = draft ?? ids((model) => model.selected);
      const save = async () => {
        if (!(await act("select", { models: chosen }))) return;
        setDraft(undefined);
        setSaved(true);
      };
      return (
        <section>
          <header>
            <h3>{t("models")}</h3>
            <small role="status">{chosen.length === 0 ? t("selectOne") : isSaved && !draft && t("saved")}</small>
            <span className="end">
              <Button variant="ghost" size="sm" onClick={() => setDraft(ids(() => true))}>{t("selectAll")}</Button>
              <Button variant="outline" size="sm" disabled={!draft?.length} onClick={save}>{t("save")}</Button>
            </span>
          </header>
          <div className="choices">
            {models.map(({ id, name, contextWindow }) => (
              <label key={id}>
                <input type="checkbox" checked={chosen.includes(id)} onChange={() => setDraft(ids((model) => chosen.includes(model.id) !== (model.id === id)))} />
                {name}
                {contextWindow && <small>{Math.round(contextWindow / 1000)}k</small>}
              </label>
            ))}
          </div>
          <small>{t("modelsHint")}</small>
        </section>
      );
    }

    return {
      inject: ["slots", "connection", "locale"],
      apply(context: PageContext) {
        ctx = context;
        const spec = { name: "settings.section", id: "holdfast", order: 11, label: () => "Codex" };
        ctx.slots.inject(spec.name, () => ctx.slots.register(spec, Section));
      },
    };
  },
});
