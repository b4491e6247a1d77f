#include "ablate/data/examples.h"
#include "ablate/data/table.h"
#include "data/workbook.h"
#include "support/scratch.h"
#include "support/task_formats.h"

namespace ablate {
namespace {

// Each example as its words or text, and its labels.
std::string examples_of(const std::string& name, std::string_view bytes, const TaskFormat& task,
                        const DataConfig& config = {}, std::vector<std::string>* notes = nullptr) {
  std::vector<std::string> warnings;
  const Examples examples = read_examples(Scratch().write(name, bytes), config, {task, !is_language_model(task)},
                                          KeyLocations({"study.yaml"}), notes != nullptr ? *notes : warnings);
  std::vector<std::string> rows;
  rows.reserve(examples.all.size());
  for (const Example& example : examples.all)
    rows.push_back((labels_words(task) ? join(example.words, "+") : example.text) + ">" + join(example.labels, "+"));
  return examples.long_text ? "a long text" : join(rows, " | ");
}

DataConfig with_columns(const std::string& text, const std::string& label) {
  DataConfig config;
  config.text = text;
  config.label = {label};
  return config;
}

constexpr const char* kConll2003 =
    "-DOCSTART- -X- -X- O\n\nEU NNP B-NP B-ORG\n\" \" O O\n\n-DOCSTART- -X- -X- O\n\n# # O O\n, , O O\n";
constexpr const char* kConllu =
    "# sent_id = 1\n1-2\tEU\"\t_\t_\t_\t_\t_\t_\t_\t_\n1\tEU\teu\tB-ORG\tNN\t_\t0\troot\t_\t_\n"
    "2\t\"\t\"\tO\tQ\t_\t1\tpunct\t_\t_\n2.1\tis\tbe\tAUX\tVB\t_\t_\t_\t_\t_\n\n# text = # ,\n"
    "1\t#\t#\tO\tSYM\t_\t0\troot\t_\t_\n2\t,\t,\tO\tP\t_\t1\tpunct\t_\t_\n\n";

TEST(Conll, EachFormGivesTheSameSentences) {
  for (const char* bytes :
       {kConll2003, kConllu, "EU B-ORG\n\" O\n\n# O\n, O", "\uFEFFEU\tB-ORG\r\n\"\tO\r\n\t\r\n\r\n#\tO\r\n,\tO\r\n",
        "EU   B-ORG \r\r\n\"    O\r\r\n\r\r\n#    O\r\r\n,    O\r\r\n", "token\tner\nEU\tB-ORG\n\"\tO\n\n#\tO\n, O\n",
        "# id = 1\nEU _ _ B-ORG\n\" _ _ O\n\n# id = 2\n# _ _ O\n, _ _ O\n", "# 1\nEU B-ORG\n\" O\n\n# 2\n# O\n, O\n",
        "# sent 1\nEU _ B-ORG\n\" _ O\n\n# sent 2\n# _ O\n, _ O\n", "# news\nEU\tB-ORG\n\"\tO\n\n#\tO\n,\tO\n",
        "#id 1\nEU B-ORG\n\" O\n\n#id 2\n# O\n, O\n",
        "#\tnews\n1\tEU\tB-ORG\tO\n2\t\"\tO\tO\n\n1\t#\tO\tO\n2\t,\tO\tO\n"}) {
    for (const char* name : {"a.conll", "a.txt", "a.tsv", "eng.train"})
      EXPECT_EQ(examples_of(name, bytes, formats::kTag), "EU+\">B-ORG+O | #+,>O+O") << name << "\n" << bytes;
  }
}

TEST(Conll, AnotherColumnMayBeTheTags) {
  std::vector<std::string> notes;
  examples_of("a.txt", kConll2003, formats::kTag, {}, &notes);
  EXPECT_THAT(notes, testing::ElementsAre(testing::HasSubstr("column 4 is taken as the tags")));
  EXPECT_EQ(examples_of("a.txt", kConll2003, formats::kTag, with_columns("text", "2")), "EU+\">NNP+\" | #+,>#+,");
  EXPECT_EQ(examples_of("a.conllu", kConllu, formats::kTag, with_columns("lemma", "xpos")), "eu+\">NN+Q | #+,>SYM+P");
  EXPECT_EQ(examples_of("a.conllu", kConllu, formats::kCausalLm), "EU \"> | # ,>");
}

TEST(Conll, ASentenceMayStartWithAHash) {
  std::vector<std::string> notes;
  EXPECT_EQ(examples_of("a.conll", "# #\n5 CD\n\n#fun HT\nis V\n\na D\nb N\n\nc D\n", formats::kTag, {}, &notes),
            "#+5>#+CD | #fun+is>HT+V | a+b>D+N | c>D");
  EXPECT_THAT(notes, testing::IsEmpty());
  EXPECT_EQ(examples_of("a.conll", "# 0\na 0\nb 1\n\n# 7\nc 0\n\n# 8\nd 1\n", formats::kTag, {}, &notes),
            "a+b>0+1 | c>0 | d>1");
  EXPECT_THAT(notes, testing::ElementsAre(testing::HasSubstr("a.conll:1: this line and others like it are skipped")));
}

TEST(WordRows, AreJoinedByTheirSentence) {
  const char* kaggle =
      "Sentence #,Word,POS,Tag\nSentence: 1,EU,NNP,B-org\n,\",\",X,O\n,None,NN,O\nSentence: 2,a,DT,O\n,b,NN,O\n";
  const char* numbered = "sentence_id,words,labels\n0,EU,B-org\n0,\",\",O\n0,None,O\n1,a,O\n1,b,O\n";
  for (const char* bytes : {kaggle, numbered})
    EXPECT_EQ(examples_of("a.csv", bytes, formats::kTag), "EU+,+None>B-org+O+O | a+b>O+O");
  EXPECT_EQ(examples_of("a.csv", kaggle, formats::kTag, with_columns("Word", "POS")), "EU+,+None>NNP+X+NN | a+b>DT+NN");
  std::vector<std::string> notes;
  EXPECT_EQ(examples_of("a.csv", numbered, formats::kClassify, with_columns("words", "labels"), &notes),
            "EU>B-org | ,>O | None>O | a>O | b>O");
  EXPECT_THAT(notes, testing::ElementsAre(testing::HasSubstr("task: tag joins them by 'sentence_id'")));
  EXPECT_EQ(examples_of("a.csv", "sentence_id,text,label\n0,a b,O O\n0,c d,O O\n", formats::kTag), "a+b>O+O | c+d>O+O");
}

TEST(WordRows, ASentenceGoesOnInTheNextPiece) {
  std::string bytes = "sentence,word,tag\n";
  for (int word = 0; word < 70; ++word) bytes += strf("{},w{},O\n", word / 7, word);
  const Table table = read_table(Scratch().write("a.csv", bytes), {.piece_bytes = 200});
  ASSERT_EQ(table.size(), 10);
  for (int64_t row = 0; row < table.size(); ++row) {
    EXPECT_EQ(table.lines[row], 2 + 7 * row);
    EXPECT_THAT(table.rows[row][1].items, testing::AllOf(testing::SizeIs(7), testing::Contains(strf("w{}", 7 * row))));
  }
}

TEST(Conll, AWordWithoutItsTagIsNamed) {
  EXPECT_THAT(error_of([] { examples_of("a.conll", "a O\nb O\n\nc\nd O\n", formats::kTag); }),
              testing::HasSubstr("a.conll:4: this line has 1 column where others have 2"));
}

TEST(Conll, AWordWithoutItsNumberIsNamed) {
  const std::string bytes = strf("x\tEU\teu\tO\tNN\t_\t0\troot\t_\t_\n\n{0}{0}", kConllu);
  EXPECT_THAT(error_of([&] { examples_of("a.conllu", bytes, formats::kTag); }),
              testing::HasSubstr("a.conllu:1: this line does not start with its word's number"));
}

TEST(Conll, ATableWithBlankLinesStaysATable) {
  EXPECT_EQ(examples_of("a.tsv", "text\tlabel\na b\tO O\nc\tO\n\nd e\tO B-X\nf g\tO O\n", formats::kTag),
            "a+b>O+O | c>O | d+e>O+B-X | f+g>O+O");
  EXPECT_EQ(examples_of("a.tsv", "text\tlabel\na\tx\nb\ty\n\nc\tx\nd\ty\n", formats::kClassify),
            "a>x | b>y | c>x | d>y");
  std::vector<std::string> notes;
  examples_of("a.csv", "text,label\na,O\nb,B-X\n", formats::kTag, {}, &notes);
  EXPECT_THAT(notes, testing::ElementsAre(testing::HasSubstr("each example is one word")));
}

TEST(FastText, LabelsMayStandAnywhereInALine) {
  for (const char* name : {"a.txt", "a.train", "a.csv"}) {
    EXPECT_EQ(examples_of(name, "__label__x a, \"b\r\n\nc;  d __label__y\r\n__label__x\te\n", formats::kClassify),
              "a, \"b>x | c;  d>y | e>x");
  }
  for (const char* bytes : {"__label__x\t\"a b\n__label__y\tc\n", "\"a b\t__label__x\nc\t__label__y\n"})
    EXPECT_EQ(examples_of("a.txt", bytes, formats::kClassify), "\"a b>x | c>y");
  EXPECT_EQ(examples_of("a.txt", "a\t__label__x\nc\t__label__y\n", formats::kClassify, with_columns("1", "2")),
            "a>x | c>y");
  EXPECT_EQ(examples_of("a.txt", "__label__x,__label__y a b\n__label__y c\n", formats::kMultilabel), "a b>x+y | c>y");
  EXPECT_EQ(examples_of("a.txt", "__label__x __label__y a b\n__label__y c\n", formats::kMultilabel), "a b>x+y | c>y");
  EXPECT_EQ(examples_of("a.txt", "__label__x\u00a0a b\n__label__y c\n", formats::kClassify), "\u00a0a b>x | c>y");
}

TEST(FastText, SuchLabelsInATableStayAsTheyAre) {
  for (const char* bytes :
       {"text, label\na b, __label__x\nc, __label__y\n", "label\ttext\n__label__x\ta b\n__label__y\tc\n"})
    EXPECT_EQ(examples_of("a.csv", bytes, formats::kClassify), "a b>__label__x | c>__label__y");
}

TEST(TextFile, IsATableOnlyWhenItHasColumns) {
  const char* table = "id\ttext\n1\ta, b\n2\tc\n3\td\n";
  EXPECT_EQ(examples_of("a.txt", table, formats::kCausalLm), "a, b> | c> | d>");
  EXPECT_EQ(examples_of("a.txt", std::string("# Exported today\n") + table, formats::kCausalLm), "a, b> | c> | d>");
  for (const char* bytes :
       {"Well, so\nYes, no\nOne, two\nUp, down\n", "a b;x\nc d;y\ne f;x\ng h;y\n", "text\nand more\n"})
    EXPECT_EQ(examples_of("a.txt", bytes, formats::kCausalLm), "a long text") << bytes;
}

TEST(UnnamedColumns, DoNotDisturbTheNamedOnes) {
  std::vector<std::string> notes;
  EXPECT_EQ(examples_of("a.csv", "label,text,,\nx,a,,\ny,b, and more,\n", formats::kClassify, {}, &notes), "a>x | b>y");
  EXPECT_THAT(notes, testing::ElementsAre(testing::HasSubstr("a.csv:3: this row goes on in a column without a name")));
  for (const char* bytes :
       {",text,label\n0,a,x\n1,b,y\n", "\"text\",\"label\"\n\"1\",\"a\",\"x\"\n\"2\",\"b\",\"y\"\n"})
    EXPECT_EQ(examples_of("a.csv", bytes, formats::kClassify), "a>x | b>y") << bytes;
}

TEST(NestedFields, AreFoundByPath) {
  const char* rows = R"({"review": {"body": "a"}, "votes": [{"for": "x"}, {"for": "y"}], "a.b": {"c.d": 1}})"
                     "\n"
                     R"({"review": {"body": "b"}, "votes": [{"for": "y"}], "a.b": {"c.d": 2}})";
  const auto labelled_by = [&](const char* path, const TaskFormat& task = formats::kClassify) {
    return examples_of("a.jsonl", rows, task, with_columns("review.body", path));
  };
  EXPECT_EQ(labelled_by("votes[0].for"), "a>x | b>y");
  EXPECT_EQ(labelled_by("votes.-1.for"), "a>y | b>y");
  for (const char* path : {"votes.for", "votes[*].for", "votes[].for"})
    EXPECT_EQ(labelled_by(path, formats::kMultilabel), "a>x+y | b>y");
  EXPECT_EQ(labelled_by("a.b.c.d"), "a>1 | b>2");
  EXPECT_THAT(error_of([&] { labelled_by("votes.1.for"); }), testing::HasSubstr("a.jsonl:2: no value"));
  EXPECT_THAT(error_of([&] { labelled_by("votes.fro"); }), testing::HasSubstr("votes.for"));
}

TEST(NestedFields, KeepTheirColumnWhenLaterRowsHaveNewKeys) {
  const char* rows = "{\"a\": {\"b\": 1}}\n{\"a\": {\"b\": 2}}\n{\"c\": 0, \"a\": {\"b\": 3}}\n";
  const Table table = read_table(Scratch().write("a.jsonl", rows), {.expected = {"a.b"}, .piece_bytes = 8});
  ASSERT_EQ(table.size(), 3);
  for (int64_t row = 0; row < 3; ++row)
    EXPECT_EQ(table.rows[row][table.column("a.b", "", {})].text, std::to_string(row + 1));
}

TEST(JsonTable, OneObjectIsATableUnlessItIsAnExample) {
  EXPECT_EQ(examples_of("a.json", R"({"v": 1, "rows": [{"text": "a", "label": 1.0}, {"label": 2, "text": "b"}]})",
                        formats::kClassify),
            "a>1.0 | b>2");
  EXPECT_EQ(examples_of("a.json", R"({"text": "a", "label": 1, "spans": [{"text": "b"}]})", formats::kClassify), "a>1");
  const char* lists = R"({"text": ["a", "b"], "label": ["x", "y"]})";
  EXPECT_EQ(examples_of("a.json", lists, formats::kClassify), "a>x | b>y");
  EXPECT_EQ(examples_of("a.json", lists, formats::kTag), "a+b>x+y");
  EXPECT_THAT(error_of([] { examples_of("a.json", R"({"train": [{}], "test": [{}]})", formats::kClassify); }),
              testing::HasSubstr("several tables, under the keys train, test"));
}

TEST(Workbook, DamageIsNamed) {
  const std::string good = workbook_of(R"(<row><c t="str"><v>text</v></c><c t="str"><v>label</v></c></row>)"
                                       R"(<row><c t="str"><v>abc</v></c><c><v>1</v></c></row>)");
  EXPECT_EQ(examples_of("a.bin", good, formats::kClassify), "abc>1");
  std::string changed = good;
  changed[changed.find("abc")] = 'x';
  const std::vector<std::pair<std::string, std::string>> faults = {
      {good.substr(0, good.size() / 2), "damaged or cut short"},
      {changed, "is damaged (CRC error)"},
      {workbook_of("<row>"), "is damaged (mismatched tag)"},
      {workbook_of(R"(<row r="7"><c t="s"><v>3</v></c></row>)"), "a.xlsx:7: a cell of this row is damaged"},
      {zip_of({{"a.csv", "text,label\n"}}), "a zip archive and no .xlsx workbook"}};
  for (const auto& fault : faults)
    EXPECT_THAT(error_of([&] { examples_of("a.xlsx", fault.first, formats::kClassify); }),
                testing::HasSubstr(fault.second));
}

TEST(SeveralSplits, TheAdviceNamesFilesThatCanBeRead) {
  const std::vector<std::vector<std::string>> layouts = {{"train/rows.csv", "test/rows.csv"},
                                                         {"train/0.csv", "train/1.csv", "test/0.csv"},
                                                         {"data/train-0.csv", "data/train-1.csv", "data/test-0.csv"},
                                                         {"de/train.csv", "en/train.csv", "de/test.csv"}};
  for (const std::vector<std::string>& names : layouts) {
    const Scratch scratch;
    for (const std::string& name : names) scratch.write(name, "text,label\n" + name + ",1\n");
    const std::string message = error_of([&] { read_table(scratch.path()); });
    const Table table = read_table(message.substr(message.rfind(' ') + 1), {.expected = {"text"}});
    const std::string split = table.rows.at(0)[0].text.find("train") == std::string::npos ? "test" : "train";
    EXPECT_EQ(table.size(),
              std::ranges::count_if(names, [&](const std::string& name) { return name.find(split) < name.size(); }))
        << message;
  }
}

}  // namespace
}  // namespace ablate
