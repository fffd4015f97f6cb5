// Reads columns of whole numbers straight from the pages of an SQLite table, as sqlite.org/fileformat2.html lays
// them out. SQLite's own interpreter takes ten times as long for each row.
//
// It only has to be right about what is usual. For anything else, damage included, it gives up, and SQLite is asked.
#pragma once

#include <unistd.h>

#include <array>
#include <charconv>
#include <optional>
#include <vector>

#include "core/base.hpp"

namespace flatstat {

class StoredTable {
 public:
  struct Unusual {};
  static constexpr int kRowid = -1;  // in place of a column

  // `columns` are the positions of those to read. Each row is written as its rowid and then these, with `kMissing` for
  // null, to one column of a matrix whose rows are `stride` apart.
  StoredTable(int file, size_t page_size, size_t reserved, uint32_t root, std::vector<int> columns)
      : file_(file), page_size_(page_size), usable_(page_size - reserved), root_(root), columns_(std::move(columns)) {
    if (page_size > 65536 || page_size < reserved + 480) throw std::invalid_argument("no size of a page");
    for (int column : columns_) fields_.resize(std::max(fields_.size(), static_cast<size_t>(column + 1)));
  }

  size_t width() const { return 1 + columns_.size(); }

  // Up to `stride` rows from the rowid `first` on. Returns how many there were.
  size_t scan(int64_t first, int64_t* out, size_t stride) {
    size_t count = 0;
    while (count < stride) {
      for (seek(first); count < stride && at_ < cells_; ++at_, ++count) {
        int64_t rowid = read_row(out + count, stride);
        if (rowid < first || rowid > last_ || rowid == kNever) throw Unusual{};
        first = rowid + 1;
      }
      if (last_ == kNever) break;
      first = last_ + 1;
    }
    return count;
  }

  // The row with each of these rowids, which is all `kMissing` where there is none.
  void look_up(Column<int64_t> rowids, int64_t* out, size_t stride) {
    for (size_t index = 0; index < stride; ++index) {
      int64_t rowid = rowids[index];
      auto is_here = [&] { return at_ < cells_ && rowid_in(*leaf_, at_) == rowid; };
      bool is_found = rowid != kMissing && ((++at_, is_here()) || (seek(rowid), is_here()));  // most come in order
      if (is_found) read_row(out + index, stride);
      for (size_t column = 0; !is_found && column < width(); ++column) out[column * stride + index] = kMissing;
    }
  }

  // Throws `Unusual` unless the rowids of every page ascend and lie in the range that its parent page assigns to it.
  void check_order() { check_page(0, root_, std::nullopt, kNever); }

 private:
  static constexpr uint8_t kInterior = 5, kLeaf = 13;
  static constexpr size_t kReadAhead = 1 << 16;
  static constexpr size_t kMaxDepth = 20, kSlack = 32;  // a few numbers may be read past the end of a damaged page

  struct Page {
    uint32_t number = 0;
    std::vector<uint8_t> bytes;
    bool is_leaf() const { return bytes[0] == kLeaf; }
    size_t cells() const { return big_endian(&bytes[3], 2); }
    size_t header() const { return is_leaf() ? 8 : 12; }
  };
  struct Field {
    uint64_t type, offset;
  };

  static uint64_t big_endian(const uint8_t* at, size_t size) {
    return __builtin_bswap64(load_word(reinterpret_cast<const char*>(at))) >> (64 - 8 * size);
  }

  [[gnu::always_inline]] static uint64_t varint(const uint8_t*& at) {
    uint64_t value = 0;
    for (int index = 0; index < 8; ++index) {
      value = value << 7 | (*at & 127);
      if (*at++ < 128) return value;
    }
    return value << 8 | *at++;
  }

  // Reads many pages at once as long as they are asked for one after the other.
  const uint8_t* stored(uint32_t number) {
    size_t place = size_t{number} - first_read_;
    if (place < pages_read_) return &read_[place * page_size_];
    size_t size = (place <= pages_read_ + 1 ? kReadAhead / page_size_ : 1) * page_size_;
    read_.resize(kReadAhead);
    ssize_t got = pread(file_, read_.data(), size, static_cast<off_t>((number - 1) * page_size_));
    first_read_ = number, pages_read_ = static_cast<size_t>(std::max<ssize_t>(got, 0)) / page_size_;
    if (!pages_read_) throw Unusual{};
    return read_.data();
  }

  const Page& load(size_t depth, uint32_t number) {
    if (depth == kMaxDepth || number < 2) throw Unusual{};
    Page& page = path_[depth];
    if (page.number == number) return page;
    page.number = 0, cells_ = 0;
    page.bytes.resize(page_size_ + kSlack);
    std::memcpy(page.bytes.data(), stored(number), page_size_);
    if (!page.is_leaf() && page.bytes[0] != kInterior) throw Unusual{};
    if (page.header() + 2 * page.cells() > usable_ || (depth && !page.cells())) throw Unusual{};
    page.number = number;
    return page;
  }

  const uint8_t* cell(const Page& page, size_t index) const {
    size_t offset = big_endian(&page.bytes[page.header() + 2 * index], 2);
    if (offset < page.header() + 2 * page.cells() || offset >= usable_) throw Unusual{};
    return &page.bytes[offset];
  }

  int64_t rowid_in(const Page& page, size_t index) const {
    const uint8_t* at = cell(page, index);
    if (page.is_leaf()) {
      varint(at);  // the size of the record
    } else {
      at += 4;  // the page below
    }
    return static_cast<int64_t>(varint(at));
  }

  // The rowids of the page must be above `low`, if there is one, and at most `high`.
  void check_page(size_t depth, uint32_t number, std::optional<int64_t> low, int64_t high) {
    const Page& page = load(depth, number);
    for (size_t index = 0; index < page.cells(); ++index) {
      int64_t rowid = rowid_in(page, index);
      if ((low && rowid <= *low) || rowid > high) throw Unusual{};
      if (!page.is_leaf()) check_page(depth + 1, static_cast<uint32_t>(big_endian(cell(page, index), 4)), low, rowid);
      low = rowid;
    }
    if (!page.is_leaf()) check_page(depth + 1, static_cast<uint32_t>(big_endian(&page.bytes[8], 4)), low, high);
  }

  // Goes to the leaf in which this rowid belongs, and there to the first row that is not before it.
  void seek(int64_t rowid) {
    last_ = kNever;
    uint32_t number = root_;
    for (size_t depth = 0;; ++depth) {
      const Page& page = load(depth, number);
      size_t low = 0, high = page.cells();
      while (low < high) {
        size_t middle = (low + high) / 2;
        rowid_in(page, middle) < rowid ? low = middle + 1 : high = middle;
      }
      if (page.is_leaf()) return void((leaf_ = &page, at_ = low, cells_ = page.cells()));
      if (low < page.cells()) last_ = std::min(last_, rowid_in(page, low));
      number = static_cast<uint32_t>(big_endian(low < page.cells() ? cell(page, low) : &page.bytes[8], 4));
    }
  }

  // How much of a record lies in its leaf. The rest is in pages of overflow.
  uint64_t local_part(uint64_t size) const {
    uint64_t most = usable_ - 35;
    if (size <= most) return size;
    uint64_t least = (usable_ - 12) * 32 / 255 - 23, part = least + (size - least) % (usable_ - 4);
    return part <= most ? part : least;
  }

  // Types 1 to 6 are whole numbers, 8 and 9 are 0 and 1, and the odd ones from 13 are texts.
  static uint64_t size_of(uint64_t type) {
    static constexpr uint8_t kSizes[] = {0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0};
    return type < 12 ? kSizes[type] : static_cast<uint32_t>(std::min<uint64_t>(type, UINT32_MAX) - 12) / 2;
  }

  static int64_t value_of(uint64_t type, const uint8_t* at) {
    if (type >= 1 && type <= 6)
      return static_cast<int64_t>(big_endian(at, 8)) >> (64 - 8 * size_of(type));  // which keeps the sign
    if (type == 0 || type == 8 || type == 9) return type ? static_cast<int64_t>(type) - 8 : kMissing;
    if (type < 13 || type % 2 == 0) throw Unusual{};
    int64_t number = 0;
    const char *text = reinterpret_cast<const char*>(at), *end = text + size_of(type);
    if (auto [stop, error] = std::from_chars(text, end, number); stop != end || error != std::errc{}) throw Unusual{};
    return number;
  }

  [[gnu::always_inline]] int64_t read_row(int64_t* out, size_t stride) {
    const uint8_t* at = cell(*leaf_, at_);
    uint64_t local = local_part(varint(at));
    int64_t rowid = *out = static_cast<int64_t>(varint(at));
    const uint8_t* record = at;
    uint64_t header = varint(at), offset = header;
    if (static_cast<size_t>(record - leaf_->bytes.data()) + local > usable_ || header > local) throw Unusual{};
    for (Field& field : fields_) {
      if (at >= record + header) throw Unusual{};  // the row is older than the column, and so has its default
      field = {varint(at), offset};
      offset += size_of(field.type);
    }
    if (offset > local || rowid == kMissing) throw Unusual{};
    for (int column : columns_) {
      out += stride;
      *out = column == kRowid ? rowid : value_of(fields_[column].type, record + fields_[column].offset);
    }
    return rowid;
  }

  int file_;
  size_t page_size_, usable_;
  uint32_t root_;
  std::vector<int> columns_;
  std::vector<Field> fields_;         // of the row that is being read, up to the last one that is wanted
  std::array<Page, kMaxDepth> path_;  // the pages from the root to the leaf
  std::vector<uint8_t> read_;
  size_t first_read_ = 0, pages_read_ = 0;
  const Page* leaf_ = nullptr;
  size_t at_ = 0, cells_ = 0;  // the row in the leaf, and how many it has
  int64_t last_ = kNever;      // the greatest rowid that belongs in the leaf
};

}  // namespace flatstat
