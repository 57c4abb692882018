use tiff::encoder::{Rational, TiffEncoder, colortype};
use tiff::tags::ResolutionUnit;

use super::*;

fn read_row(header: &str, row: &str) -> Instance {
    read_instances("l.csv", &format!("image,{header}\na.png,{row}\n")).remove(0)
}

#[test]
fn usual_spellings_of_boxes_are_read() {
    for (header, row) in [
        ("x1,y1,x2,y2", "10,5,30,15"),
        ("x0,y0,x1,y1", "10,5,30,15"),
        ("X Min,Y Min,X Max,Y Max", "10,5,30,15"),
        ("x,y,width,height", "10,5,20,10"),
        ("left,top,w,h", "10,5,20,10"),
        ("x_center,y_center,width,height", "20,10,20,10"),
        ("cx,cy,w,h", "0.2,0.2,0.2,0.2"),
        ("width,height,xmin,ymin,xmax,ymax", "100,50,10,5,30,15"),
        ("x1,y1,x2,y2,x3,y3,x4,y4", "10,5,30,5,30,15,10,15"),
    ] {
        let instance = read_row(&format!("{header},label"), &format!("{row},cat"));
        assert_eq!(instance.bounds().map(|rect| rect.round()), Some(Rect::new(10.0, 5.0, 30.0, 15.0)), "{header}");
        assert_eq!(instance.point.map(|point| point.round()), Some(Point::new(20.0, 10.0)), "{header}");
    }
}

#[test]
fn points_are_read_from_centres_fractions_decimal_commas_and_beside_the_image_size() {
    for (header, row) in [
        ("x_center,y_center", "20.5,12.5"),
        ("x,y", "0.205,0.25"),
        ("x,y", "20,5,12,5"),
        ("x,y,width,height", "20.5,12.5,100,50"),
    ] {
        let instance = read_row(&format!("{header},text"), &format!("{row},EXIT"));
        assert!(instance.point.unwrap().distance(Point::new(20.5, 12.5)) < 1e-9, "{row}");
        assert_eq!((instance.name(), instance.rect), ("EXIT", None));
    }
}

#[test]
fn score_and_single_class_are_read() {
    let instance = read_row("x,y,Confidence", "20,10,0.25");
    assert_eq!((instance.name(), instance.score), ("object", Some(0.25)));
}

#[test]
fn unread_and_incomplete_columns_are_named() {
    let labels = load_files(&[("l.csv", "Title\nimage,x,y,text,angle\na.png,2,2,one,90\n")]);
    assert_reported(&labels.warnings, "l.csv:2: these columns are not read: \"angle\"");
    assert_reported(&load_files(&[("l.csv", "image,xmin,ymin,xmax,text\na.png,2,2,9,one\n")]).problems, "\"xmax\"");
}

#[test]
fn unclosed_quotes_and_ambiguous_fields_are_errors() {
    for rows in [
        "\"one\na.png,2,2,two\n",
        "\"one",
        "\"one\na.png,2,2,\"two\"\n",
        "\"one\na.png,2,2,12\"\n",
        "\"one\" two\n",
        "5,one\n",
    ] {
        assert_reported(&load_files(&[("l.csv", &format!("image,x,y,text\na.png,2,2,{rows}"))]).problems, "l.csv:2: ");
    }
    assert_reported(&load_files(&[("l.csv", "a.png,10,5,30,15,cat\n")]).problems, "add a header");
}

#[test]
fn quotes_and_escaped_formulas_read_back_as_text() {
    let rows =
        ["\"12\"\" pipe\"", "12\"", " \"spaced\"", "'=1+1", "-5%", "'tis"].map(|cell| format!("a.png,2,2,{cell}\r\n"));
    assert_eq!(
        read_names("l.csv", &format!("image,x,y,text\n{}", rows.concat())),
        ["12\" pipe", "12\"", "spaced", "=1+1", "-5%", "'tis"]
    );
}

#[test]
fn fiji_and_napari_points_find_their_image_and_class() {
    for (name, text, format, class) in [
        ("a.csv", "index,axis-0,axis-1\n0.0,10.0,20.0\n", Format::Napari, "object"),
        ("a_points.csv", "index,axis-0,axis-1,axis-2,label\n0,0.0,10.0,20.0,cell\n", Format::Napari, "cell"),
        ("Points.csv", "index,axis-0,axis-1\n0,10,20\n", Format::Napari, "object"),
        ("a.csv", "X,Y\n20,10\n", Format::Fiji, "object"),
        ("Results.csv", " ,Area,Mean,Min,Max,X,Y,Counter,Count\n1,0,9,9,9,20,10,2,1\n", Format::Fiji, "counter-2"),
        ("counts.txt", " \tLabel\tMean\tX\tY\tSlice\n1\ta.png:0010-0020\t9\t20\t10\t1\n", Format::Fiji, "object"),
    ] {
        let directory = make_data_set(&[(name, text)]);
        let labels = load_split(directory.path(), Split::All);
        assert_eq!((&labels.formats, labels.warnings.len()), (&[format].into(), 0), "{text}");
        let record = labels.strict().unwrap().remove(0);
        assert_eq!(record.image, directory.path().join("images/a.png"), "{text}");
        assert_eq!((record.instances[0].name(), record.instances[0].point), (class, Some(Point::new(20.0, 10.0))));
    }
}

#[test]
fn stacks_summary_rows_and_napari_shapes_are_errors() {
    assert_reported(
        &load_files(&[("r.csv", " ,Label,X,Y\n1,a.png,2,2\n2,Mean,2,2\n")]).problems,
        "r.csv:3: the row is a summary",
    );
    assert_reported(&load_files(&[("a.csv", "index,axis-0,axis-1,axis-2\n0,3,10,20\n")]).problems, "a.csv:2: ");
    let shapes = "index,shape-type,vertex-index,axis-0,axis-1\n0,polygon,0,10,20\n";
    assert_reported(&load_files(&[("a.csv", shapes)]).problems, "shapes layer");
}

#[test]
fn fiji_coordinates_in_a_calibrated_unit_become_pixels() {
    let directory = make_data_set(&[("b.csv", " ,X,Y\n1,5,2.5\n")]);
    let mut encoder = TiffEncoder::new(fs::File::create(directory.path().join("b.tif")).unwrap()).unwrap();
    let mut image = encoder.new_image::<colortype::Gray8>(100, 50).unwrap();
    image.resolution(ResolutionUnit::Centimeter, Rational { n: 4, d: 1 });
    image.write_data(&[0; 5000]).unwrap();
    assert_eq!(read(directory.path(), None).unwrap()[0].instances[0].point, Some(Point::new(20.0, 10.0)));
}
