use image::ImageEncoder;
use image::codecs::jpeg::JpegEncoder;

use super::*;

fn fetch_image(server: &TestServer, api_path: &str) -> RgbImage {
    picture::decode(&server.send("GET", api_path, "").body, api_path.as_ref()).unwrap()
}

#[test]
fn rotated_photographs_and_tiff_files_are_sent_upright_as_png() {
    let directory = TestDirectory::with_images(&["b.tif"]);
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    // EXIF orientation 6: the left of the stored image is the top.
    encoder.set_exif_metadata(b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0".into()).unwrap();
    encoder.encode_image(&RgbImage::from_fn(64, 32, |x, _| [if x < 32 { 255 } else { 0 }; 3].into())).unwrap();
    directory.write("a.jpg", jpeg);
    let server = directory.start_server();
    let upright = fetch_image(&server, "images/0/preview");
    assert!(upright.dimensions() == (32, 64) && upright[(16, 8)][0] > 240 && upright[(16, 56)][0] < 15);
    assert!(server.send("GET", "images/1/preview", "").body.starts_with(b"\x89PNG"));
    server.save_word(0, "done", "top");
    assert_eq!(annotations::read(&directory.join(LABELS_FILE), None).unwrap()[0].size, Some((32, 64)));
}

#[test]
fn large_images_have_a_reduced_preview_and_exact_tiles() {
    let directory = TestDirectory::with_images(&[]);
    let image = RgbImage::from_fn(4096, 600, |x, y| [x as u8, y as u8, (x >> 8) as u8].into());
    picture::save(&image, &directory.join("a.bmp")).unwrap();
    let server = directory.start_server();
    assert!(server.send("GET", "images/0/preview", "").head.contains("image-size: 4096x600"));
    assert_eq!(fetch_image(&server, "images/0/preview").dimensions(), (2048, 300));
    let tile = fetch_image(&server, "images/0/tiles/0/3/1");
    assert_eq!((tile.dimensions(), tile[(7, 9)]), ((512, 88), image[(3 * 512 + 7, 512 + 9)]));
    assert_eq!(fetch_image(&server, "images/0/tiles/1/3/0").dimensions(), (512, 300));
    for tile in ["0/8/0", "0/0/2", "40/0/0", "1/4294967295/0"] {
        assert_eq!(server.send("GET", &format!("images/0/tiles/{tile}"), "").status, 404, "{tile}");
    }
}

fn encode_two_page_pdf() -> String {
    let objects = [
        "/Catalog /Pages 2 0 R",
        "/Pages /Kids [3 0 R 4 0 R] /Count 2",
        "/Page /Parent 2 0 R /MediaBox [0 0 72 72]",
        "/Page /Parent 2 0 R /MediaBox [0 0 144 72]",
    ];
    let mut body = "%PDF-1.4\n".to_owned();
    let mut table = "xref\n0 5\n0000000000 65535 f \n".to_owned();
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n<< /Type {object} >>\nendobj\n");
    }
    format!("{body}{table}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", body.len())
}

#[test]
fn each_page_of_a_document_is_an_image() {
    let directory = TestDirectory::with_images(&[]);
    directory.write("scan.pdf", encode_two_page_pdf());
    let server = directory.start_server();
    assert_eq!(server.get_json("project")["names"], json!(["scan.pdf, page 1", "scan.pdf, page 2"]));
    server.save_word(1, "done", "second");
    let record = &annotations::read(directory.0.path(), None).unwrap()[0];
    assert_eq!((record.page, record.read_image().unwrap()), (Some(2), fetch_image(&server, "images/1/preview")));
}

#[cfg(target_os = "linux")]
#[test]
fn unusual_names_are_read_back_or_are_skipped_with_a_warning() {
    use std::os::unix::ffi::OsStrExt;

    let names = ["-a \"b\",#%20?.png", "line\nbreak.png", "子/cafe\u{301}.PNG"];
    let directory = TestDirectory::with_images(&[&names[..], &["back\\slash.png"]].concat());
    fs::copy(directory.join(names[0]), directory.0.path().join(std::ffi::OsStr::from_bytes(b"\xff.png"))).unwrap();
    let server = directory.start_server();
    let project = server.get_json("project");
    assert_eq!(project["names"], json!(names));
    assert!(project["warnings"][0].as_str().unwrap().contains("skipped: 2"), "{project}");
    (0..3).for_each(|index| server.save_word(index, "done", "word"));
    let records = annotations::read(directory.0.path(), None).unwrap();
    assert_eq!(Vec::from_iter(records.into_iter().map(|record| record.image)), names.map(|name| directory.join(name)));
}

#[test]
fn suggestions_keep_only_the_fields_that_the_user_checks() {
    let directory = TestDirectory::with_images(&["a.png"]);
    let extent = [[0, 0], [20, 0], [20, 10], [0, 10]];
    assert_eq!(
        directory.start_server().get_json("images/0/suggestions"),
        json!({"certainty": 0.8, "instances": [{"point": [10.0, 5.0], "text": "initial", "score": 0.8, "extent": extent}]})
    );
}
