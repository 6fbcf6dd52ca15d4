use holdfast_route_adapter::{CacheRetention, Catalog, RouteAdapter, Settings, route};
use holdfast_types::{Effort, Failure, Item, Origin, Request};

fn selecting(models: &[&str]) -> Settings {
    Settings { models: Some(models.iter().map(|it| (*it).into()).collect()), ..Settings::default() }
}

fn adapter(settings: Settings) -> RouteAdapter {
    RouteAdapter::new(settings, Catalog::bundled()).unwrap()
}

#[test]
fn absent_means_all_and_empty_means_none_and_hidden_models_resolve() {
    assert_eq!(adapter(Settings::default()).profile().listed_models().len(), 12);
    let profile = adapter(selecting(&[])).profile();
    assert!(profile.listed_models().is_empty());
    assert_eq!(profile.resolve_model(Some("GPT-6.2-Sol")).context_window, Some(500_000));
    assert_eq!(profile.resolve_model(Some("gpt-9")).context_window, None);
}

#[test]
fn a_bad_selection_fails_and_a_change_spares_running_operations() {
    let adapter = adapter(selecting(&["gpt-5.5"]));
    let running = adapter.profile();
    for (models, problem) in [(["gpt-5.5", "gpt-9"], "not in"), (["gpt-5.5", "gpt-5.5"], "twice")] {
        assert!(adapter.configure(selecting(&models)).unwrap_err().to_string().contains(problem));
    }
    adapter.configure(selecting(&["gpt-6-sol"])).unwrap();
    assert_eq!(running.resolve_model(None).slug, "gpt-5.5");
    assert_eq!(adapter.profile().resolve_model(None).slug, "gpt-6-sol");
}

#[test]
fn the_backends_catalog_lies_over_the_bundled_one() {
    let json = br#"{"models":[
        {"slug":"gpt-5.5","priority":2,"context_window":"soon","base_instructions":"PROMPT"},
        {"slug":"gpt-7","priority":1,"visibility":"list","context_window":9,
         "default_reasoning_level":"high","default_service_tier":"priority",
         "supported_reasoning_levels":[{"effort":"high"},{"effort":"ultra"}]},
        {"no":"slug"}]}"#;
    let catalog = Catalog::from_backend(json, Some("v2".into())).unwrap();
    assert!(!serde_json::to_string(&catalog).unwrap().contains("PROMPT"));
    let adapter = adapter(Settings::default());
    adapter.set_catalog(catalog);

    let profile = adapter.profile();
    let listed: Vec<_> = profile.listed_models().iter().map(|it| it.slug.as_str()).collect();
    assert_eq!(listed, ["gpt-7", "gpt-5.5"]);
    assert_eq!(profile.resolve_model(None).efforts, [Effort::High]);
    assert_eq!(profile.resolve_model(Some("gpt-6-sol")).context_window, Some(272_000));
    assert_eq!(profile.fit(&Request::new("Hi"), |_| false).unwrap().request.fast, None);
    assert!(Catalog::from_backend(b"<html>", None).is_err());
}

#[test]
fn the_cache_key_follows_the_session_unless_retention_is_none() {
    let request = Request { session: Some("s1".into()), ..Request::new("Hi") };
    let key = |cache_retention| {
        let profile = adapter(Settings { cache_retention, ..Settings::default() }).profile();
        profile.fit(&request, |_| false).unwrap().request.cache_key
    };
    assert_eq!(key(None).as_deref(), Some("dsh-codex:s1"));
    assert_eq!(key(Some(CacheRetention::Long)), key(None));
    assert_eq!(key(Some(CacheRetention::None)), None);
}

#[test]
fn the_route_is_restored_at_all_four_boundaries() {
    let profile = adapter(Settings::default()).profile();
    assert_eq!(route::provider_info("dsh-codex").unwrap().id, "dsh-codex");
    assert!(route::provider_info("openai-codex").is_err());
    assert_eq!(route::outward_model(profile.resolve_model(None)).provider, "dsh-codex");

    let maker = profile.fit(&Request::new("Hi"), |_| false).unwrap().maker;
    assert_eq!(maker.provider, "openai-codex");
    let stored = route::outward_item(Item::assistant("Hi").with_origin(Origin::Model(maker)));
    assert!(matches!(stored.origin(), Origin::Model(maker) if maker.provider == "dsh-codex"));

    let failure = route::outward_failure(Failure::invalid_input("openai-codex is unset"));
    assert_eq!(failure.reason(), Some("dsh-codex is unset"));
}
