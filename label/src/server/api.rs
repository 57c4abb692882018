//! The JSON API. `page/types.js` declares the same types for the page.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tokio::task::spawn_blocking;

use super::App;
use crate::Error;
use crate::annotation::{Counts, Status};
use crate::store::{Entry, SaveOutcome};
use crate::tiles::{self, TILE_SIDE};
use crate::training::MIN_TRAINING_IMAGES;

type AppState = State<Arc<App>>;

pub fn create_router() -> Router<Arc<App>> {
    Router::new()
        .route("/project", get(get_project))
        .route("/changes", get(get_changes))
        .route("/images/{index}/annotation", get(get_annotation).put(save_annotation))
        .route("/images/{index}/suggestions", get(get_suggestions))
        .route("/images/{index}/preview", get(get_preview))
        .route("/images/{index}/tiles/{level}/{column}/{row}", get(get_tile))
        .route("/training", post(start_training).delete(stop_training))
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self {
            Self::InvalidRequest(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, self.to_string()).into_response()
    }
}

impl App {
    fn check_index(&self, index: usize) -> Result<(), Error> {
        if index < self.project.count_images() { Ok(()) } else { Err(Error::NotFound("image")) }
    }
}

async fn get_project(State(app): AppState) -> Json<Value> {
    let project = &app.project;
    let cache = app.trainer.get_suggestion_cache();
    let indices = 0..project.count_images();
    let get_certainty = |index| Some(cache.as_ref()?.get_cached(index)?.certainty);
    Json(json!({
        "directory": project.catalog.get_root().file_name().unwrap_or_default().to_string_lossy(),
        "labelsFile": project.get_labels_file().to_string_lossy(),
        "task": app.task,
        "tileSide": TILE_SIDE,
        "minTrainingImages": MIN_TRAINING_IMAGES,
        "warnings": project.warnings,
        "names": indices.clone().map(|index| project.catalog.format_name(index)).collect::<Vec<_>>(),
        "certainties": indices.map(get_certainty).collect::<Vec<_>>(),
    }))
}

#[derive(Deserialize)]
struct ChangesQuery {
    /// Without it, every image that is not new is listed.
    since: Option<u64>,
}

#[derive(Serialize)]
struct Summary<'a> {
    index: usize,
    revision: u64,
    status: Status,
    counts: Option<&'a Counts>,
}

/// The page polls this, and so learns of other tabs' edits, of training, and that the server has stopped.
async fn get_changes(State(app): AppState, Query(ChangesQuery { since }): Query<ChangesQuery>) -> Json<Value> {
    let entries = app.project.store.list_entries();
    let is_changed = |entry: &Entry| since.map_or(entry.annotation.is_some(), |since| entry.revision > since);
    let summaries = entries.iter().enumerate().filter(|(_, entry)| is_changed(entry)).map(|(index, entry)| Summary {
        index,
        revision: entry.revision,
        status: entry.get_status(),
        counts: entry.annotation.as_ref().map(|annotation| &annotation.counts),
    });
    // The status is read first, so a run is never finished while its model is not yet current.
    let run = app.trainer.get_status();
    let model = app.trainer.get_suggestion_cache().map(|cache| {
        let model = &cache.model;
        json!({
            "generation": cache.generation,
            "name": model.name,
            "doubtfulScore": model.get_doubtful_score(),
            "classes": model.classes,
        })
    });
    Json(json!({
        "revision": entries.iter().map(|entry| entry.revision).max(),
        "summaries": summaries.collect::<Vec<_>>(),
        "model": model,
        "run": run,
    }))
}

#[derive(Deserialize, Serialize)]
struct Revision<Instances> {
    /// In a request, the revision that the edit is based on.
    revision: u64,
    status: Status,
    instances: Instances,
}

fn format_entry(status_code: StatusCode, entry: &Entry) -> Response {
    let empty = RawValue::from_string("[]".into()).expect("it is JSON");
    let instances = entry.annotation.as_ref().map_or(&empty, |annotation| &annotation.line.instances);
    (status_code, Json(Revision { revision: entry.revision, status: entry.get_status(), instances })).into_response()
}

async fn get_annotation(State(app): AppState, Path(index): Path<usize>) -> Result<Response, Error> {
    app.check_index(index)?;
    Ok(format_entry(StatusCode::OK, &app.project.store.get_entry(index)))
}

async fn save_annotation(
    State(app): AppState,
    Path(index): Path<usize>,
    Json(edit): Json<Revision<Vec<Map<String, Value>>>>,
) -> Result<Response, Error> {
    app.check_index(index)?;
    Ok(match spawn_blocking(move || app.project.save(index, edit.revision, edit.status, edit.instances)).await?? {
        SaveOutcome::Saved(entry) => format_entry(StatusCode::OK, &entry),
        SaveOutcome::Conflict(entry) => format_entry(StatusCode::CONFLICT, &entry),
    })
}

async fn get_suggestions(State(app): AppState, Path(index): Path<usize>) -> Result<Response, Error> {
    app.check_index(index)?;
    let cache = app.trainer.get_suggestion_cache().ok_or(Error::NotFound("model"))?;
    if let Some(suggestions) = cache.get_cached(index) {
        return Ok(Json(&*suggestions).into_response());
    }
    let permit = app.inference_queue.clone().lock_owned().await;
    let compute = move || -> Result<_, Error> {
        let _permit = permit;
        if let Some(suggestions) = cache.get_cached(index) {
            return Ok(suggestions);
        }
        let image = app.images.load_image(&app.project.catalog, index)?;
        Ok(cache.compute_suggestions(index, &image, &app.task))
    };
    Ok(Json(&*spawn_blocking(compute).await??).into_response())
}

/// The header `image-size` has the width and height of the upright image.
async fn get_preview(State(app): AppState, Path(index): Path<usize>) -> Result<Response, Error> {
    app.check_index(index)?;
    spawn_blocking(move || {
        let image = app.images.load_image(&app.project.catalog, index)?;
        let size = [("image-size", format!("{}x{}", image.width(), image.height()))];
        Ok(([(CONTENT_TYPE, "image/png")], size, tiles::encode_preview(&image)).into_response())
    })
    .await?
}

async fn get_tile(
    State(app): AppState,
    Path((index, level, column, row)): Path<(usize, u32, u32, u32)>,
) -> Result<Response, Error> {
    app.check_index(index)?;
    spawn_blocking(move || {
        let image = app.images.load_image(&app.project.catalog, index)?;
        let tile = tiles::encode_tile(&image, level, column, row).ok_or(Error::NotFound("tile"))?;
        Ok(([(CONTENT_TYPE, "image/png")], tile).into_response())
    })
    .await?
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TrainingRequest {
    /// `seqdet train` checks its range.
    max_minutes: f64,
}

async fn start_training(State(app): AppState, Json(request): Json<TrainingRequest>) -> Result<StatusCode, Error> {
    spawn_blocking(move || app.trainer.start_run(&app.project.store, request.max_minutes)).await??;
    Ok(StatusCode::NO_CONTENT)
}

async fn stop_training(State(app): AppState) -> StatusCode {
    app.trainer.stop_run();
    StatusCode::NO_CONTENT
}
