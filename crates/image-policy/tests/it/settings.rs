use std::time::Duration;

use holdfast_image_policy::{ImagePolicy, ImageSettings};
use serde_json::json;

use crate::pictures::*;

#[test]
fn a_profile_with_no_limits_gets_complete_ones_and_takes_a_screenshot() {
    let policy = policy(json!({"max_pixels": null}));
    assert_eq!(policy, ImagePolicy::default());
    assert_eq!((policy.max_pixels(), policy.max_bytes()), (4_194_304, 1 << 20));
    assert_eq!((policy.max_request_bytes(), policy.max_download_bytes()), (20 << 20, 20 << 20));
    assert_eq!((policy.max_redirects(), policy.download_timeout()), (3, Duration::from_secs(15)));
    assert!(!policy.accepts_fake_ip());
    assert_upright_card(&prepared(&policy, &png(&card(64, 36))));
}

#[test]
fn a_bad_number_is_refused_by_the_name_of_its_field() {
    let fields = "max_pixels max_bytes max_request_bytes max_download_bytes max_redirects \
                  download_timeout_ms";
    for field in fields.split(' ') {
        for value in [0.0, -1.0, 2.5, 5000.5, 9_007_199_254_740_993.0, 1e300] {
            let settings: ImageSettings = serde_json::from_value(json!({field: value})).unwrap();
            let error = settings.resolve().unwrap_err();
            assert_eq!(error.field(), field);
            assert!(error.to_string().contains(field), "{error}");
        }
    }
    for value in [f64::NAN, f64::INFINITY] {
        let settings = ImageSettings { max_bytes: Some(value), ..ImageSettings::default() };
        assert_eq!(settings.resolve().unwrap_err().field(), "max_bytes");
    }
}

#[test]
fn a_request_must_have_room_for_one_image() {
    let settings = ImageSettings { max_request_bytes: Some(1e6), ..ImageSettings::default() };
    assert_eq!(settings.resolve().unwrap_err().field(), "max_request_bytes");
}
