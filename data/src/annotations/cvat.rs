//! "CVAT for images" XML.

use roxmltree::Node;

use super::parse_context::{ParseContext, Problem, parse_flag, parse_number, parse_numbers};
use super::shapes::{self, GroupedShape, make_click, pair_coordinates};
use super::xml::{find_children, get_line, parse_document};
use crate::{Error, Instance, Point, Rect, geometry};

/// The names of an attribute that holds the transcription, by priority.
const TEXT_ATTRIBUTES: [&str; 7] = ["text", "transcription", "transcript", "ocr", "word", "content", "value"];

pub(super) fn parse(context: &mut ParseContext) -> Result<(), Error> {
    let document = parse_document(context)?;
    let root = document.root_element();
    if let Some(track) = find_children(root, "track").next() {
        context.report(get_line(context, track), "video tracks are not read; export as \"CVAT for images\"".into());
    }
    for image_node in find_children(root, "image") {
        let line = get_line(context, image_node);
        let Some(name) = image_node.attribute("name") else {
            context.report(line, "an <image> has no name".into());
            continue;
        };
        let get_side = |name| image_node.attribute(name)?.parse().ok();
        let image = context.add_image(name, get_side("width").zip(get_side("height")), line);
        context.images[image].subset = image_node.attribute("subset").filter(|name| !name.is_empty()).map(Into::into);
        let mut parts = Vec::new();
        for node in image_node.children().filter(Node::is_element) {
            let line = get_line(context, node);
            if node.has_tag_name("tag") {
                context.warn(line, "image-level <tag> elements are not read".into());
                continue;
            }
            for name in find_children(node, "attribute").map(get_attribute_name) {
                if name != "difficult" && !TEXT_ATTRIBUTES.contains(&&*name) {
                    context.warn(line, format!("the attribute {name:?} is not read; name a transcription \"text\""));
                }
            }
            // CVAT also groups whole objects, which have boxes; its own exports merge only these.
            let group = node
                .attribute("group_id")
                .filter(|&id| id != "0" && matches!(node.tag_name().name(), "polygon" | "mask"));
            match parse_shapes(node) {
                Ok(shapes) => parts.extend(shapes.into_iter().map(|shape| GroupedShape {
                    line,
                    group,
                    instance: add_attributes(shape, node),
                })),
                Err(problem) => context.report(line, problem),
            }
        }
        for shape in shapes::merge_parts(parts) {
            context.add_instance(image, shape.line, shape.instance);
        }
    }
    Ok(())
}

fn parse_shapes(node: Node) -> Result<Vec<Instance>, Problem> {
    let kind = node.tag_name().name();
    let attribute = |name| node.attribute(name).ok_or_else(|| format!("a <{kind}> has no {name}"));
    let value = |name| parse_number(attribute(name)?);
    let points = || match pair_coordinates(&parse_numbers(attribute("points")?)?)? {
        points if points.is_empty() => Err(format!("a <{kind}> has no points")),
        points => Ok(points),
    };
    let rect = match kind {
        "points" => return Ok(points()?.into_iter().map(make_click).collect()),
        "polyline" => return Ok(vec![make_click(geometry::interpolate_polyline(&points()?, 0.5))]),
        "polygon" => return Ok(vec![shapes::make_free_polygon(points()?)?]),
        "box" => Rect::new(value("xtl")?, value("ytl")?, value("xbr")?, value("ybr")?),
        "mask" => Rect::from_origin_size((value("left")?, value("top")?), (value("width")?, value("height")?)),
        "ellipse" => {
            Rect::from_center_size(Point::new(value("cx")?, value("cy")?), (2.0 * value("rx")?, 2.0 * value("ry")?))
        }
        _ => return Err(format!("a <{kind}> is not read; use points, boxes or polygons")),
    };
    let degrees = node.attribute("rotation").map_or(Ok(0.0), parse_number)?;
    Ok(vec![shapes::make_rotated_box(rect, degrees, rect.center())])
}

fn get_attribute_name(attribute: Node) -> String {
    attribute.attribute("name").unwrap_or_default().trim().to_lowercase()
}

fn add_attributes(shape: Instance, node: Node) -> Result<Instance, Problem> {
    let get_value = |name: &str| {
        let attribute = find_children(node, "attribute").find(|&child| get_attribute_name(child) == name)?;
        Some(attribute.text().unwrap_or_default())
    };
    let difficult = parse_flag(get_value("difficult").unwrap_or_default())?;
    let transcription = TEXT_ATTRIBUTES.into_iter().find_map(get_value);
    shapes::set_names(Instance { difficult, ..shape }, node.attribute("label"), transcription)
}
