use super::*;

#[test]
fn requests_need_the_token_a_loopback_host_and_the_same_origin() {
    let directory = TestDirectory::with_images(&["a.png"]);
    let server = directory.start_server();
    let TestServer { address, token, .. } = &server;
    assert!(address.starts_with("127.0.0.1:"));
    let host = format!("Host: {address}");
    for (path, headers, expected) in [
        (format!("/{token}/"), host.clone(), 200),
        (format!("/{token}"), host.clone(), 307),
        (format!("/{token}/api/project"), "Host: localhost:9000\r\nOrigin: http://localhost:9000".into(), 200),
        ("/".into(), host.clone(), 403),
        ("/api/project".into(), host.clone(), 403),
        (format!("/{}/api/project", &token[1..]), host.clone(), 403),
        (format!("/{token}/"), "Host: example.test".into(), 403),
        (format!("/{token}/"), "Host: localhost.example.test".into(), 403),
        (format!("/{token}/api/project"), format!("{host}\r\nOrigin: http://example.test"), 403),
        (format!("/{token}/api/project"), format!("{host}\r\nOrigin: null"), 403),
        (format!("/{token}/a.png"), host.clone(), 404),
        (format!("/{token}/api/images/1/preview"), host.clone(), 404),
        (format!("/{token}/api/images/..%2Fa.png/preview"), host.clone(), 400),
    ] {
        let response = server.send_raw("GET", &path, &headers, "");
        assert_eq!(response.status, expected, "{path} with {headers}");
        assert!(response.head.contains("content-security-policy: default-src 'self'"));
    }
}

#[test]
fn oversized_and_invalid_edits_are_refused_and_nothing_is_written() {
    let directory = TestDirectory::with_images(&["a.png"]);
    let server = directory.start_server();
    assert_eq!(server.send("PUT", "images/0/annotation", &" ".repeat((16 << 20) + 1)).status, 413);
    assert_eq!(server.send("PUT", "images/0/annotation", "{").status, 400);
    for instance in [json!({"point": [1, 1]}), json!({"text": "a", "point": [1]}), json!({"text": "a", "score": 0.9})] {
        assert_eq!(server.save(0, "done", json!([instance])).status, 422, "{instance}");
    }
    assert!(!directory.join(LABELS_FILE).exists());
}

#[cfg(unix)]
#[test]
fn no_file_outside_the_directory_is_served() {
    use std::os::unix::fs::symlink;

    let outside = TestDirectory::with_images(&["secret.png"]);
    let directory = TestDirectory::with_images(&["b.png", ".store/c.png"]);
    outside.write("l.csv", format!("image,x,y,text\n{},1,1,word\n", outside.join("secret.png").display()));
    symlink(outside.join("secret.png"), directory.join("file-link.png")).unwrap();
    symlink(outside.0.path(), directory.join("directory-link")).unwrap();
    symlink("b.png", directory.join("a.png")).unwrap();
    symlink(".store/c.png", directory.join("c.png")).unwrap();
    let server = directory.start_server();
    let project = server.get_json("project");
    assert_eq!(project["names"], json!(["b.png", "c.png"]));
    assert!(project["warnings"][0].as_str().unwrap().contains("outside the directory"), "{project}");

    fs::remove_file(directory.join("b.png")).unwrap();
    symlink(outside.join("secret.png"), directory.join("b.png")).unwrap();
    assert_eq!([0, 1].map(|index| server.send("GET", &format!("images/{index}/preview"), "").status), [422, 200]);
}
