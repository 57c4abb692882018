//! Finding fonts, and choosing among them.

mod face;
mod filter;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use fontdb::{Database, FaceInfo, ID, Source, Style};
use skrifa::{FontRef, MetadataProvider};

pub(crate) use face::{DisplayKind, Face, Glyph};

use crate::SynthError;
use crate::files::FileSetting;
use crate::random::SceneRng;

const SETTING: FileSetting = FileSetting {
    name: "fonts",
    expected: "TrueType or OpenType text font",
    extensions: &["ttf", "otf", "ttc", "otc"],
};

/// What a face is used for. Where no such face is found, any face serves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Any,
    /// The plain grotesques of most signs and screens.
    Sans,
    /// Upright faces of ordinary weight, for running text.
    Body,
    Mono,
    DotMatrix,
    /// Seven- and fourteen-segment faces, which serve no other role.
    Segment,
}

struct Entry {
    id: ID,
    /// The sum of the weights of the entries up to and including this one.
    cumulative_weight: f64,
    family_size: usize,
    display: Option<DisplayKind>,
    /// `None` inside if the face proved unusable.
    face: OnceLock<Option<Face>>,
}

/// The faces to draw with. Each is read the first time that it is chosen.
pub(crate) struct Fonts {
    database: Database,
    entries: Vec<Entry>,
    /// The indices of the entries that are common system fonts.
    common: Vec<usize>,
    alphabet: Vec<char>,
    /// An entry that is known to be usable.
    fallback: usize,
}

impl Fonts {
    /// Lists the faces under `paths` that have all the `required` characters.
    pub fn new(paths: &[PathBuf], alphabet: &[char], required: &[char]) -> Result<Self, SynthError> {
        let mut database = Database::new();
        let mut ids = Vec::new();
        for path in paths {
            let before = ids.len();
            for file in SETTING.expand(path)? {
                let named = file == *path;
                let loaded = database.load_font_source(Source::File(file)).into_iter();
                ids.extend(loaded.filter(|&id| named || database.face(id).is_some_and(filter::is_text)));
            }
            if ids.len() == before {
                return Err(SETTING.make_empty_error(path));
            }
        }
        if paths.is_empty() {
            ids = load_defaults(&mut database);
        }
        let covers = |data: &[u8], index| {
            let charmap = FontRef::from_index(data, index).map(|font| font.charmap());
            charmap.is_ok_and(|charmap| required.iter().all(|&c| charmap.map(c).is_some_and(|id| id.to_u32() != 0)))
        };
        if !required.is_empty() {
            ids.retain(|&id| database.with_face_data(id, covers) == Some(true));
        }
        let entries = build_weighted_entries(&ids.iter().filter_map(|&id| database.face(id)).collect::<Vec<_>>());
        let is_common = |index: &usize| database.face(entries[*index].id).is_some_and(filter::is_common);
        let common = (0..entries.len()).filter(is_common).collect();
        let mut fonts = Self { database, entries, common, alphabet: alphabet.to_vec(), fallback: 0 };
        let usable = (0..fonts.entries.len()).find(|&index| fonts.face(index).is_some());
        fonts.fallback = usable.ok_or(SynthError::NoGlyphs)?;
        Ok(fonts)
    }

    fn face(&self, index: usize) -> Option<&Face> {
        let entry = &self.entries[index];
        let read = |data: &[u8], number| match entry.display {
            None => Face::read(data, number, &self.alphabet),
            Some(kind) => {
                let shown: Vec<char> = self.alphabet.iter().copied().filter(|&c| kind.shows(c)).collect();
                let mut face = Face::read(data, number, &shown)?;
                (face.display, face.is_decorative, face.is_sans_serif) = (Some(kind), false, false);
                Some(face)
            }
        };
        entry.face.get_or_init(|| self.database.with_face_data(entry.id, read).flatten()).as_ref()
    }

    fn sample_index(&self, rng: &mut SceneRng) -> usize {
        let last = self.entries.len() - 1;
        let at = rng.unit() * self.entries[last].cumulative_weight;
        self.entries.partition_point(|entry| entry.cumulative_weight <= at).min(last)
    }

    fn get_face_for_role(&self, index: usize, role: Role) -> Option<&Face> {
        let entry = &self.entries[index];
        let info = self.database.face(entry.id)?;
        match role {
            _ if entry.display.is_some_and(|kind| kind != DisplayKind::DotMatrix) => None,
            Role::Any => self.face(index),
            Role::Sans => self.face(index).filter(|face| face.is_sans_serif),
            Role::Mono if info.monospaced && entry.display.is_none() => self.face(index),
            Role::Body if entry.display.is_none() && entry.family_size >= 4 && is_regular(info) => {
                self.face(index).filter(|face| face.has('e'))
            }
            _ => None,
        }
    }

    pub fn choose(&self, rng: &mut SceneRng, role: Role) -> &Face {
        if matches!(role, Role::DotMatrix | Role::Segment) {
            let is_match = |kind| (kind == DisplayKind::DotMatrix) == (role == Role::DotMatrix);
            let indices: Vec<usize> =
                (0..self.entries.len()).filter(|&index| self.entries[index].display.is_some_and(is_match)).collect();
            let face = indices.get(rng.int(0, indices.len().saturating_sub(1))).and_then(|&index| self.face(index));
            return face.unwrap_or_else(|| self.choose(rng, Role::Mono));
        }
        // Monospaced faces have a small weight, so they need more draws.
        [(role, if role == Role::Mono { 400 } else { 60 }), (Role::Any, 20)]
            .into_iter()
            .find_map(|(role, attempt_count)| {
                (0..attempt_count).find_map(|_| self.get_face_for_role(self.sample_index(rng), role))
            })
            .or_else(|| self.face(self.fallback))
            .expect("the fallback face was read when the fonts were listed")
    }

    /// Like [`choose`](Self::choose), for a document: mostly upright, often a common system font, and
    /// robust if `cap_height` in pixels is small.
    pub fn choose_for_document(&self, rng: &mut SceneRng, role: Role, cap_height: f64) -> &Face {
        let (needs_robust, needs_upright) = (cap_height < 9.0 || rng.bernoulli(0.5), rng.bernoulli(0.8));
        let is_suitable = |face: &&Face| (face.is_robust() || !needs_robust) && !(face.is_italic && needs_upright);
        if matches!(role, Role::Any | Role::DotMatrix) && cap_height >= 9.0 {
            return self.choose(rng, role);
        }
        let common_attempts = if !self.common.is_empty() && rng.bernoulli(0.3) { 30 } else { 0 };
        let common = (0..common_attempts)
            .filter_map(|_| self.get_face_for_role(*rng.pick(&self.common), role))
            .find(is_suitable);
        let suitable = common.or_else(|| (0..12).map(|_| self.choose(rng, role)).find(is_suitable));
        suitable.unwrap_or_else(|| self.choose(rng, role))
    }

    /// A random character of the alphabet, and a face that draws it if there is one.
    pub fn choose_character(&self, rng: &mut SceneRng) -> Option<(char, &Face)> {
        let character = *rng.pick(&self.alphabet);
        let likely: Vec<usize> = (0..12).map(|_| self.sample_index(rng)).collect();
        let candidates = likely.iter().copied().chain(likely[0]..self.entries.len()).chain(0..likely[0]);
        let face =
            candidates.filter_map(|index| self.face(index)).find(|face| face.has(character) && !face.is_segmented())?;
        Some((character, face))
    }

    /// Whether any face draws `character`.
    pub fn has(&self, character: char) -> bool {
        (0..self.entries.len()).filter_map(|index| self.face(index)).any(|face| face.has(character))
    }
}

/// The embedded faces, then the system's in the order of their names.
fn load_defaults(database: &mut Database) -> Vec<ID> {
    database.load_system_fonts();
    let mut system: Vec<_> = database.faces().filter(|info| filter::is_text(info)).collect();
    system.sort_by_key(|info| &info.post_script_name);
    let system: Vec<ID> = system.iter().map(|info| info.id).collect();
    let embedded =
        [dejavu::sans::regular(), dejavu::sans::bold(), dejavu::serif::regular(), dejavu::sans_mono::regular()];
    let load = |data| database.load_font_source(Source::Binary(Arc::new(data)));
    embedded.into_iter().flat_map(load).chain(system).collect()
}

fn family(info: &FaceInfo) -> &str {
    info.families.first().map_or("", |(name, _)| name)
}

fn is_regular(info: &FaceInfo) -> bool {
    info.style == Style::Normal && (300..=550).contains(&info.weight.0)
}

/// Gives each family a sampling weight that grows only slowly with its number of styles, and within it favours
/// the bold and upright ones, as signs do.
fn build_weighted_entries(faces: &[&FaceInfo]) -> Vec<Entry> {
    let mut sizes = HashMap::<&str, usize>::new();
    for info in faces {
        *sizes.entry(family(info)).or_default() += 1;
    }
    let mut cumulative_weight = 0.0;
    let entry = |info: &&FaceInfo| {
        let family_size = sizes[family(info)];
        let boldness = match info.weight.0 {
            ..300 => 0.25,
            300..600 => 1.0,
            600.. => 1.7,
        };
        let slant = if info.style == Style::Normal { 1.0 } else { 0.35 };
        let pitch = if info.monospaced { 0.4 } else { 1.0 };
        cumulative_weight += boldness * slant * pitch / (family_size as f64).powf(0.6);
        Entry {
            id: info.id,
            cumulative_weight,
            family_size,
            display: filter::get_display_kind(info),
            face: OnceLock::new(),
        }
    };
    faces.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seven_segment_face_has_only_digits_and_serves_only_its_role() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["a.ttf", "b.ttf"] {
            std::fs::write(directory.path().join(name), dejavu::sans::regular()).unwrap();
        }
        let mut fonts = Fonts::new(&[directory.path().into()], &['0', 'O', '.'], &[]).unwrap();
        fonts.entries[1].display = Some(DisplayKind::SevenSegment);
        let mut rng = SceneRng::new(0);
        for _ in 0..20 {
            assert_eq!(fonts.choose(&mut rng, Role::Segment).characters, ['0', '.']);
            assert_eq!(fonts.choose(&mut rng, Role::Any).characters, ['0', 'O', '.']);
        }
    }
}
