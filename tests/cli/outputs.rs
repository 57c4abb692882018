//! Output files: what they replace, and what a failed write leaves.

use std::fs;

use crate::TestDirectory;

const REFUSAL: &str = "is never replaced";

fn create_labelled_image() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_blank_image("photos/a.png");
    directory.write("labels.csv", "image,x,y,text\nphotos/a.png,30,20,OPEN\n");
    directory
}

#[test]
fn existing_user_files_are_not_replaced() {
    let directory = create_labelled_image();
    for (file, command) in [
        ("other/a.png", "run photos --draw other"),
        ("other/a.png", "inspect labels.csv --draw other"),
        ("notes.html", "eval --data labels.csv --report notes.html"),
        ("icdar/gt_a.txt", "run photos --format icdar --out icdar"),
        ("scenes/images/000000.png", "synth --plain --count 1 --width 32 --height 32 --out scenes"),
        ("set/labels.jsonl", "synth --plain --count 1 --width 32 --height 32 --out set"),
    ] {
        directory.write(file, "the user's");
        directory.run(command).assert_error(REFUSAL).assert_error(file);
        assert_eq!(fs::read_to_string(directory.path(file)).unwrap(), "the user's", "{command}");
    }
}

#[test]
fn commands_run_again_over_their_own_output() {
    let directory = create_labelled_image();
    for command in [
        "run photos --draw photos",
        "run photos --draw photos/drawn",
        "run photos --format labelme --out labelme",
        "inspect labels.csv --draw check",
        "eval --data labels.csv --report report.html",
        "synth --plain --count 2 --width 32 --height 32 --out scenes",
    ] {
        for _ in 0..2 {
            let output = directory.run(command);
            assert_eq!(output.status, Some(0), "{command}: {}", output.stderr);
        }
        if directory.path("photos/drawn").exists() {
            assert_eq!(directory.list_files("photos/drawn"), ["a.png"]);
            fs::remove_dir_all(directory.path("photos/drawn")).unwrap();
        }
    }
    assert_eq!(directory.list_files("photos"), ["a.drawn.png", "a.png"]);
}

#[test]
fn modified_output_is_not_replaced() {
    let directory = create_labelled_image();
    let command = "eval --data labels.csv --report report.html";
    assert_eq!(directory.run(command).status, Some(0));
    directory
        .write("report.html", &fs::read_to_string(directory.path("report.html")).unwrap().replace("spts", "my notes"));
    directory.run(command).assert_error(REFUSAL);
}

#[test]
fn synth_extends_its_scenes_and_refuses_another_seed() {
    let directory = TestDirectory::new();
    let command = "synth --plain --width 64 --height 64 --out scenes";
    directory.run(&format!("{command} --count 1")).assert_success();
    directory.run(&format!("{command} --count 2")).assert_success();
    directory.run(&format!("{command} --count 3 --seed 1")).assert_error(REFUSAL);
    assert_eq!(directory.list_files("scenes/images"), ["000000.png", "000001.png"]);
    assert_eq!(fs::read_to_string(directory.path("scenes/labels.jsonl")).unwrap().lines().count(), 2);
}

#[test]
fn stale_crops_are_removed_and_crops_are_not_read_as_inputs() {
    let directory = TestDirectory::with_sign();
    directory.run("run --task spts-rect --crops . .").assert_success();
    directory.run("run --task spts-rect --crops . --max-instances 2 .").assert_success();
    assert_eq!(directory.list_files(""), ["sign-000.png", "sign-001.png", "sign.jpg"]);
}

/// A file size limit of zero fails every write, as a full disk does.
#[cfg(unix)]
#[test]
fn failed_write_names_the_path_and_leaves_no_file() {
    let directory = create_labelled_image();
    for (arguments, file) in [("--draw out", "out/a.png"), ("--format labelme --out out", "out/a.json")] {
        let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" run photos {arguments}");
        let mut shell = std::process::Command::new("sh");
        let output = shell.current_dir(directory.path("")).args(["-c", &script, env!("CARGO_BIN_EXE_seqdet")]).output();
        let output = output.unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(&format!("{file}: cannot write")), "{message}");
        assert_eq!(directory.list_files("out"), [""; 0]);
    }
}
