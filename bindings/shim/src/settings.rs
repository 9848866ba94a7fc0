//! The environment variables that configure the layer. They are read once, when the layer is loaded.

use std::sync::OnceLock;

use glshare::Route;

/// What the environment asks of the layer.
pub struct Settings {
    /// The id of the process that `glshare run --check` started. Its descendants are checked too.
    pub checked: Option<u32>,
    pub always_stage: bool,
    pub never_stage: bool,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        // `glshare run` has already refused a value that names no route.
        let route = Route::from_environment().unwrap_or_default();
        Settings {
            checked: std::env::var("GLSHARE_CHECK").unwrap_or_default().trim().parse().ok(),
            always_stage: route == Some(Route::Staged),
            never_stage: route == Some(Route::Registered),
        }
    })
}
