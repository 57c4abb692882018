//! The HTTP server. It listens on loopback, and every path starts with a random token.

mod api;
mod assets;
mod guard;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use axum::extract::DefaultBodyLimit;
use axum::response::Redirect;
use axum::routing::get;
use axum::{Router, middleware};

use crate::tiles::ImageCache;
use crate::training::Trainer;
use crate::{Backend, Error, Model, Project, TaskFields};

/// Enough for an image with 5,000 words and a box for each of their characters.
const MAX_REQUEST_BYTES: usize = 16 << 20;

/// What is labelled, and with which model.
pub struct Settings {
    /// The task.
    pub task: TaskFields,
    /// Without one, there are no suggestions until a model is trained.
    pub model: Option<Model>,
    /// Trains and loads later models.
    pub backend: Box<dyn Backend>,
    /// 0 takes a free port.
    pub port: u16,
}

struct App {
    project: Project,
    task: TaskFields,
    images: ImageCache,
    trainer: Arc<Trainer>,
    /// One inference runs at a time, in the order of the requests. A request that is aborted leaves the queue.
    inference_queue: Arc<tokio::sync::Mutex<()>>,
}

/// A server that has bound its port.
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    port: u16,
    token: Arc<str>,
}

impl Server {
    /// Binds a port on 127.0.0.1.
    pub fn bind(project: Project, Settings { task, model, backend, port }: Settings) -> Result<Self, Error> {
        let make_error = |cause| Error::Listen { port, cause };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(make_error)?;
        let port = listener.local_addr().map_err(make_error)?.port();
        let trainer = Trainer::new(backend, task.name.clone(), project.store.paths.clone(), model).into();
        let app = App { project, task, images: ImageCache::default(), trainer, inference_queue: Arc::default() };
        Ok(Self { app: app.into(), listener, port, token: format!("{:032x}", rand::random::<u128>()).into() })
    }

    /// The page's address, with the token.
    pub fn get_url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Opens the page in the default browser. Returns once the browser has started, or a text browser has ended.
    pub fn open_browser(url: &str) -> std::io::Result<()> {
        webbrowser::open(url)
    }

    /// Serves until `shutdown` receives a message or is disconnected, and then stops any training.
    pub fn serve(self, shutdown: &Receiver<()>) -> Result<(), Error> {
        let Self { app, listener, port, token } = self;
        let page_path = format!("/{token}/");
        let router = Router::new()
            .route(&format!("/{token}"), get(Redirect::temporary(&page_path)))
            .merge(assets::create_router(&page_path))
            .nest(&format!("{page_path}api"), api::create_router().with_state(app.clone()))
            .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
            .layer(middleware::from_fn_with_state(token, guard::check_request));

        let make_error = |cause| Error::Listen { port, cause };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(make_error)?;
        listener.set_nonblocking(true).map_err(make_error)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) }).map_err(make_error)?;
        runtime.spawn(axum::serve(listener, router).into_future());
        shutdown.recv().ok();
        // Saves are atomic, so nothing is gained by waiting for a worker.
        runtime.shutdown_background();
        app.trainer.stop_run();
        Ok(())
    }
}
