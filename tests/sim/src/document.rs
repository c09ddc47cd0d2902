//! PDF files, which providers count by the page, whatever their bytes.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

/// What every page of a document costs.
pub const PAGE_TOKENS: u64 = 2_000;

/// A PDF in base64. `padding` bytes of noise stand for its fonts and pictures.
pub fn pdf(pages: usize, padding: usize) -> String {
    let kids: String = (0..pages)
        .map(|page| format!("{} 0 R ", page + 3))
        .collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {pages} >>"),
    ];
    objects.resize(
        pages + 2,
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] >>".into(),
    );
    let mut random = fastrand::Rng::with_seed(padding as u64);
    let noise: String = (0..padding).map(|_| random.alphanumeric()).collect();
    objects.push(format!(
        "<< /Length {padding} >>\nstream\n{noise}\nendstream"
    ));

    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let (size, start) = (objects.len() + 1, file.len());
    file += &format!(
        "xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n"
    );
    STANDARD.encode(file)
}

/// The pages of a PDF in base64 or in a data URL. One that cannot be read has one.
pub(crate) fn pages(data: &str) -> usize {
    let base64 = data.rsplit(',').next().unwrap_or_default();
    let file = STANDARD.decode(base64).unwrap_or_default();
    let is_page = |rest: &&str| {
        rest.trim_start()
            .strip_prefix("/Page")
            .is_some_and(|rest| !rest.starts_with('s'))
    };
    String::from_utf8_lossy(&file)
        .split("/Type")
        .skip(1)
        .filter(is_page)
        .count()
        .max(1)
}
