//===- DataObject.cpp - The object that holds constants -------------------===//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// LLVM's own writers would hold several copies of the data.

#include "Export/DataObject.h"

#include "tazza/types.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Object/ELFTypes.h"

using namespace mlir;
using namespace mlir::tazza;

namespace elf = llvm::ELF;
using ELFT = llvm::object::ELF64LE;
using Definitions = llvm::MapVector<StringRef, StringRef>;

namespace {
enum Section { NoSection, Data, Symbols, Names, StackNote, NumSections };

/// Places constants in one section, in an order that no address decides.
class Layout {
public:
  explicit Layout(const Definitions &definitions);

  uint64_t getOffset(StringRef data) const {
    const Run &run = runs[findRun(data)];
    return run.offset + (data.begin() - run.bytes.begin());
  }
  uint64_t getSize() const { return size; }
  void write(char *section) const {
    for (const Run &run : runs)
      llvm::copy(run.bytes, section + run.offset);
  }

private:
  static constexpr uint64_t kUnplaced = UINT64_MAX;
  /// The memory of constants that overlap.
  struct Run {
    StringRef bytes;
    uint64_t offset = kUnplaced;
  };

  size_t findRun(StringRef data) const {
    auto startsBy = [&](const Run &run) {
      return run.bytes.begin() <= data.begin();
    };
    return llvm::partition_point(runs, startsBy) - runs.begin() - 1;
  }

  /// In the order of their addresses.
  SmallVector<Run> runs;
  uint64_t size = 0;
};
} // namespace

Layout::Layout(const Definitions &definitions) {
  SmallVector<StringRef> sorted(llvm::make_second_range(definitions));
  std::ranges::sort(sorted, {}, &StringRef::begin);
  for (StringRef data : sorted) {
    if (runs.empty() || runs.back().bytes.end() <= data.begin())
      runs.push_back({data});
    StringRef &bytes = runs.back().bytes;
    bytes = {
        bytes.begin(),
        static_cast<size_t>(std::max(bytes.end(), data.end()) - bytes.begin())};
  }
  for (StringRef data : llvm::make_second_range(definitions)) {
    Run &run = runs[findRun(data)];
    if (run.offset != kUnplaced)
      continue;
    // Each constant in the run stays aligned to its elements.
    auto start = reinterpret_cast<uintptr_t>(run.bytes.begin());
    run.offset = llvm::alignTo(size, TAZZA_ALIGNMENT) + start % sizeof(double);
    size = run.offset + run.bytes.size();
  }
}

static ELFT::Ehdr makeHeader(const Target &target) {
  ELFT::Ehdr header = {};
  llvm::copy(StringRef(elf::ElfMagic), header.e_ident);
  header.e_ident[elf::EI_CLASS] = elf::ELFCLASS64;
  header.e_ident[elf::EI_DATA] = elf::ELFDATA2LSB;
  header.e_ident[elf::EI_VERSION] = elf::EV_CURRENT;
  header.e_type = elf::ET_REL;
  header.e_machine = target.isArm() ? elf::EM_AARCH64 : elf::EM_X86_64;
  header.e_version = elf::EV_CURRENT;
  header.e_ehsize = sizeof(ELFT::Ehdr);
  header.e_shoff = sizeof(ELFT::Ehdr);
  header.e_shentsize = sizeof(ELFT::Shdr);
  header.e_shnum = NumSections;
  header.e_shstrndx = Names;
  return header;
}

template <typename T>
static StringRef asBytes(ArrayRef<T> items) {
  return {reinterpret_cast<const char *>(items.data()),
          items.size() * sizeof(T)};
}

std::string mlir::tazza::writeDataObject(ArrayRef<BoundConstant> constants,
                                         const Target &target) {
  Definitions definitions;
  for (const BoundConstant &constant : constants)
    definitions.try_emplace(constant.symbol, asBytes(constant.data->getData()));
  Layout layout(definitions);

  std::string names(1, '\0');
  auto addName = [&](StringRef name) {
    size_t offset = names.size();
    names.append(name).push_back('\0');
    return offset;
  };
  std::vector<ELFT::Sym> symbols(1);
  for (auto [name, data] : definitions) {
    ELFT::Sym &symbol = symbols.emplace_back();
    symbol.st_name = addName(name);
    symbol.setBindingAndType(elf::STB_GLOBAL, elf::STT_OBJECT);
    symbol.setVisibility(elf::STV_HIDDEN);
    symbol.st_shndx = Data;
    symbol.st_value = layout.getOffset(data);
    symbol.st_size = data.size();
  }

  ELFT::Shdr sections[NumSections] = {};
  auto define = [&](Section section, StringRef name, unsigned type) {
    sections[section].sh_name = addName(name);
    sections[section].sh_type = type;
  };
  // A linker for x86-64 keeps a large section out of the way of the others,
  // which must lie within 2 GiB.
  define(Data, target.isArm() ? ".rodata" : ".lrodata", elf::SHT_PROGBITS);
  sections[Data].sh_flags =
      elf::SHF_ALLOC | (target.isArm() ? 0U : elf::SHF_X86_64_LARGE);
  define(Symbols, ".symtab", elf::SHT_SYMTAB);
  sections[Symbols].sh_link = Names;
  sections[Symbols].sh_info = 1; // The first that is global.
  sections[Symbols].sh_entsize = sizeof(ELFT::Sym);
  define(Names, ".strtab", elf::SHT_STRTAB);
  // Without this, the program's stack would be executable.
  define(StackNote, ".note.GNU-stack", elf::SHT_PROGBITS);

  uint64_t end = sizeof(ELFT::Ehdr) + sizeof(sections);
  auto place = [&](Section section, uint64_t size, uint64_t alignment) {
    sections[section].sh_offset = end = llvm::alignTo(end, alignment);
    sections[section].sh_addralign = alignment;
    sections[section].sh_size = size;
    end += size;
  };
  place(Symbols, symbols.size() * sizeof(ELFT::Sym), sizeof(uint64_t));
  place(Names, names.size(), 1);
  place(StackNote, 0, 1);
  place(Data, layout.getSize(), TAZZA_ALIGNMENT);

  std::string object(end, '\0');
  ELFT::Ehdr header = makeHeader(target);
  llvm::copy(asBytes<ELFT::Ehdr>(header), object.data());
  llvm::copy(asBytes<ELFT::Shdr>(sections), &object[header.e_shoff]);
  llvm::copy(asBytes<ELFT::Sym>(symbols), &object[sections[Symbols].sh_offset]);
  llvm::copy(names, &object[sections[Names].sh_offset]);
  layout.write(&object[sections[Data].sh_offset]);
  return object;
}
