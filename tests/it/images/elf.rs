//! Writes small ELF files with made-up device code. The unit tests use it too.

#[derive(Clone, Debug, Default)]
pub struct Elf {
    dynamic: Vec<(u64, String)>,
    needs_glibc: Option<String>,
    defines_glibc: Option<String>,
    fatbin: Vec<u8>,
    relocatable: Vec<u8>,
    is_32_bit: bool,
    is_program: bool,
    without_sections: bool,
    /// Bytes between the headers and the tables.
    padding: usize,
    /// Bytes that are not loaded, before and after the names of the sections.
    symbols: [usize; 2],
}

/// A container for targets such as `sm_70 sm_90a compute_90`, as a CUDA release would write it.
pub fn container(targets: &str, cuda: [u32; 2], payload: usize) -> Vec<u8> {
    let mut entries = Vec::new();
    for target in targets.split_whitespace() {
        let (kind, name) = target.split_once('_').unwrap();
        let flag =
            if name.ends_with('a') { 0x10_0000 } else { u64::from(name.ends_with('f')) << 21 };
        let architecture = name.trim_end_matches(['a', 'f']).parse().unwrap();
        let mut code = b"\x7fELF".to_vec();
        code.resize(20, 0);
        code.extend((cuda[0] * 10 + cuda[1]).to_le_bytes());
        code.resize(payload.max(24).next_multiple_of(8), 0);
        let ptx = match cuda {
            [10, minor] => [6, minor + 3],
            [major, minor] => [major.saturating_sub(4), minor],
        };
        let [major, minor] = if kind == "sm" { [1, 7] } else { ptx.map(u64::from) };
        put(
            &mut entries,
            &[
                (if kind == "sm" { 2 } else { 1 }, 2),
                (0x101, 2),
                (64, 4),
                (code.len() as u64, 8),
                (0, 8),
            ],
        );
        put(
            &mut entries,
            &[(minor, 2), (major, 2), (architecture, 4), (0, 8), (0x11 | flag, 8), (0, 8), (0, 8)],
        );
        entries.extend(code);
    }
    let mut bytes = Vec::new();
    put(&mut bytes, &[(0xBA55_ED50, 4), (1, 2), (16, 2), (entries.len() as u64, 8)]);
    [bytes, entries].concat()
}

fn put(bytes: &mut Vec<u8>, fields: &[(u64, usize)]) {
    for (value, width) in fields {
        bytes.extend(&value.to_le_bytes()[..*width]);
    }
}

impl Elf {
    pub fn named(soname: &str) -> Self {
        Self::default().entry(14, soname)
    }

    fn entry(mut self, tag: u64, text: &str) -> Self {
        self.dynamic.push((tag, text.to_owned()));
        self
    }

    pub fn needs(self, names: &str) -> Self {
        names.split_whitespace().fold(self, |elf, name| elf.entry(1, name))
    }

    pub fn rpath(self, folders: &str) -> Self {
        self.entry(15, folders)
    }

    pub fn runpath(self, folders: &str) -> Self {
        self.entry(29, folders)
    }

    pub fn needs_glibc(self, version: &str) -> Self {
        Self { needs_glibc: Some(format!("GLIBC_{version}")), ..self.needs("libc.so.6") }
    }

    pub fn glibc(version: &str) -> Self {
        Self { defines_glibc: Some(format!("GLIBC_{version}")), ..Self::named("libc.so.6") }
    }

    /// Adds one container.
    pub fn kernels(self, targets: &str, cuda: [u32; 2]) -> Self {
        self.fatbin(&container(targets, cuda, 64))
    }

    pub fn fatbin(mut self, bytes: &[u8]) -> Self {
        self.fatbin.extend(bytes);
        self
    }

    pub fn relocatable(self, targets: &str) -> Self {
        Self { relocatable: container(targets, [12, 0], 64), ..self }
    }

    pub fn program() -> Self {
        Self { is_program: true, ..Self::default() }
    }

    pub fn for_32_bits(self) -> Self {
        Self { is_32_bit: true, ..self }
    }

    pub fn without_sections(self) -> Self {
        Self { without_sections: true, ..self }
    }

    pub fn padded(self, padding: usize) -> Self {
        Self { padding, ..self }
    }

    #[allow(dead_code, reason = "only the unit tests use it")]
    pub fn with_symbols(self, symbols: [usize; 2]) -> Self {
        Self { symbols, ..self }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let word = if self.is_32_bit { 4 } else { 8 };
        let mut file = vec![0; 256 + self.padding];
        let mut append = |bytes: &[u8]| {
            file.resize(file.len().next_multiple_of(8), 0);
            file.extend(bytes);
            ((file.len() - bytes.len()) as u64, bytes.len() as u64)
        };
        let mut strings = vec![0];
        let mut string = |text: &str| {
            strings.extend(text.bytes().chain([0]));
            (strings.len() - text.len() - 1) as u64
        };
        let mut entries: Vec<_> =
            self.dynamic.iter().map(|(tag, text)| (*tag, string(text))).collect();
        if let Some(version) = &self.needs_glibc {
            let mut list = Vec::new();
            put(&mut list, &[(1, 2), (1, 2), (string("libc.so.6"), 4), (16, 4), (0, 4)]);
            put(&mut list, &[(0, 8), (string(version), 4), (0, 4)]);
            entries.push((0x6fff_fffe, append(&list).0));
        }
        if let Some(version) = &self.defines_glibc {
            let mut list = Vec::new();
            put(&mut list, &[(1, 6), (1, 6), (20, 4), (0, 4), (string(version), 4), (0, 4)]);
            entries.push((0x6fff_fffc, append(&list).0));
        }
        entries.extend([(5, append(&strings).0), (0, 0)]);
        let (fatbin, relocatable) = (append(&self.fatbin), append(&self.relocatable));
        append(&vec![0; self.padding / 16]);
        let mut table = Vec::new();
        entries.iter().for_each(|(tag, value)| put(&mut table, &[(*tag, word), (*value, word)]));
        let dynamic = append(&table);

        let (loaded, _) = append(&vec![0; self.symbols[0]]);
        let names = append(b"\0.nv_fatbin\0__nv_relfatbin\0.shstrtab\0");
        append(&vec![0; self.symbols[1]]);
        let mut sections = Vec::new();
        for (name, kind, (offset, size)) in
            [(0, 0, (0, 0)), (27, 3, names), (1, 1, fatbin), (12, 1, relocatable)]
        {
            let name = if size == 0 { 0 } else { name };
            put(
                &mut sections,
                &[(name, 4), (kind, 4), (2, word), (offset, word), (offset, word), (size, word)],
            );
            put(&mut sections, &[(0, 8), (8, word), (0, word)]);
        }
        let section_table = if self.without_sections { 0 } else { append(&sections).0 };

        let (class, machine, sizes) =
            if self.is_32_bit { (1, 3, [52, 32, 40]) } else { (2, 62, [64, 56, 64]) };
        let mut head = b"\x7fELF".to_vec();
        put(
            &mut head,
            &[
                (class, 1),
                (1, 1),
                (1, 2),
                (0, 8),
                (if self.is_program { 2 } else { 3 }, 2),
                (machine, 2),
                (1, 4),
                (0, word),
            ],
        );
        put(
            &mut head,
            &[
                (sizes[0], word),
                (section_table, word),
                (0, 4),
                (sizes[0], 2),
                (sizes[1], 2),
                (2, 2),
            ],
        );
        put(&mut head, &[(sizes[2], 2), (4, 2), (1, 2)]);
        for (kind, (offset, size)) in [(1, (0, loaded)), (2, dynamic)] {
            put(
                &mut head,
                &[
                    (kind, word),
                    (offset, word),
                    (offset, word),
                    (offset, word),
                    (size, word),
                    (size, word),
                ],
            );
            put(&mut head, &[(0, 8)]);
        }
        file[..head.len()].copy_from_slice(&head);
        file
    }
}
