//! Writes an x86-64 ELF file of code and the data after it, their symbols, and sections of debug data.

use std::ops::Range;

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

pub struct Elf<'a> {
    pub address: u64,
    pub entry: u64,
    pub text: &'a [u8],
    pub data: &'a [u8],
    pub symbols: Vec<Symbol<'a>>,
    pub debug: Vec<(&'static str, Vec<u8>)>,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub addresses: Range<u64>,
    pub is_function: bool,
}

impl Elf<'_> {
    pub fn write(&self) -> Vec<u8> {
        let mut file = Vec::new();
        self.write_to(&mut file).expect("memory takes any ELF file");
        file
    }

    fn write_to(&self, file: &mut Vec<u8>) -> object::write::Result<()> {
        let mut writer = Writer::new(Endianness::Little, true, file);
        writer.reserve_file_header();
        writer.reserve_program_headers(1);
        let (text_section, data_section) = (
            writer.reserve_section_index(),
            writer.reserve_section_index(),
        );
        let size = (self.text.len() + self.data.len()) as u64;
        let debug = self.debug.iter().map(|(name, bytes)| (*name, &bytes[..]));
        let mut sections = Vec::new();
        for (name, bytes) in [(".text", self.text), (".data", self.data)]
            .into_iter()
            .chain(debug)
        {
            let offset = writer.reserve(bytes.len() as u64, 1);
            sections.push((writer.add_section_name(name.as_bytes()), offset, bytes));
        }
        for _ in &self.debug {
            writer.reserve_section_index();
        }
        let mut names = Vec::new();
        for symbol in &self.symbols {
            writer.reserve_symbol_index(Some(text_section));
            names.push(writer.add_string(symbol.name.as_bytes()));
        }
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&FileHeader {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_type: elf::ET_EXEC,
            e_machine: elf::EM_X86_64,
            e_entry: self.entry,
            e_flags: Default::default(),
        })?;
        writer.write_align_program_headers();
        writer.write_program_header(&ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | elf::PF_X,
            p_offset: sections[0].1,
            p_vaddr: self.address,
            p_paddr: self.address,
            p_filesz: size,
            p_memsz: size,
            p_align: 1,
        });
        for (_, offset, bytes) in &sections {
            writer.pad_until(*offset);
            writer.write(bytes);
        }
        writer.write_null_symbol();
        for (symbol, name) in self.symbols.iter().zip(names) {
            let (ty, section) = if symbol.is_function {
                (elf::STT_FUNC, text_section)
            } else {
                (elf::STT_OBJECT, data_section)
            };
            writer.write_symbol(&Sym {
                section: Some(section.0),
                st_name: writer.string_offset(Some(name)),
                st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, ty),
                st_other: Default::default(),
                st_shndx: Default::default(),
                st_value: symbol.addresses.start,
                st_size: symbol.addresses.end - symbol.addresses.start,
            });
        }
        writer.write_strtab();
        writer.write_shstrtab();
        writer.write_null_section_header();
        for (index, &(name, offset, bytes)) in sections.iter().enumerate() {
            let (sh_flags, sh_addr) = match index {
                0 => (elf::SHF_ALLOC | elf::SHF_EXECINSTR, self.address),
                1 => (
                    elf::SHF_ALLOC | elf::SHF_WRITE,
                    self.address + self.text.len() as u64,
                ),
                _ => Default::default(),
            };
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SHT_PROGBITS,
                sh_flags,
                sh_addr,
                sh_offset: offset,
                sh_size: bytes.len() as u64,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: 1,
                sh_entsize: 0,
            });
        }
        writer.write_symtab_section_header(1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(())
    }
}
