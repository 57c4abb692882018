//! The page's files, embedded in the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embed_files {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../page/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = embed_files!(
    "index.html",
    "icon.svg",
    "base.css",
    "dialogs.css",
    "layout.css",
    "annotation.js",
    "api.js",
    "appearance.js",
    "captions.js",
    "commands.js",
    "dom.js",
    "editor.js",
    "header.js",
    "image-commands.js",
    "image-list.js",
    "inspector.js",
    "instances.js",
    "keyboard.js",
    "label-commands.js",
    "loader.js",
    "main.js",
    "markers.js",
    "overlay.js",
    "pointer.js",
    "project.js",
    "session.js",
    "stage.js",
    "tiles.js",
    "training.js",
    "viewport.js",
    "virtual-list.js",
);

/// A route for each file, below `page_path`.
pub fn create_router(page_path: &str) -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, text)| {
        let (route, content_type) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (name, "text/css; charset=utf-8"),
            Some("svg") => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        router.route(&format!("{page_path}{route}"), get(([(CONTENT_TYPE, content_type)], text)))
    })
}
