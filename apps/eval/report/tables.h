// The tables that the terminal and the report share.
#pragma once

#include "apps/eval/results.h"

namespace nvc::eval {

struct Table {
  std::string title;
  std::vector<Words> rows;       // the first is the heading
  std::size_t text_columns = 1;  // the rest hold figures
  Words notes;
  bool ends_with_mean = false;
};

[[nodiscard]] std::string describe(const Clip& clip);
[[nodiscard]] Table points_table(const Results& results, const ClipResults& entry);
// Speed, and the BD-rates if there is anything to compare.
[[nodiscard]] std::vector<Table> summary_tables(const Results& results);
// The mean scores of one video against another.
[[nodiscard]] Table scores_table(const FrameLayout& layout, const std::vector<Scores>& frames);

[[nodiscard]] std::string as_text(const Table& table);

}  // namespace nvc::eval
