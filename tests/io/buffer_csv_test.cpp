#include "src/io/buffer_csv.h"

#include <QTest>

#include "tests/support/refusal.h"
#include "tests/support/registry.h"

namespace tidemark::test {

class BufferCsvTest : public QObject {
    Q_OBJECT

    static std::string placed(std::string_view text) {
        const BufferList list = parseBufferCsv(text);
        return bufferCsvText(list, placeArena(list.buffers, {.alignment = list.alignment}));
    }

private Q_SLOTS:
    void filesAsPeopleSaveThemReadAlike() {
        const std::string expected = "id,lower,upper,size,offset\n\"a\",0,9,5,0\n7,1,2,3,5\n";
        for (const std::string_view text : {
                 "id,lower,upper,size\na,0,9,5\n7,1,2,3",
                 "\xEF\xBB\xBFID, Lower, Upper, Size\r\n a , 0, 9, 5\r\n\r\n7,1,2,3\r\n,,,\r\n",
                 "Buffers;;;\nsize;id;lower;upper\n5;\"a\";0;9\n3;7;1;2\n",
                 "id\tlower\tupper\tsize\tnote\na\t0\t9\t5\tx\n7\t1\t2\t3\t\n",
                 "id,lower,upper,size\na,0.0,9.0,5.0\n7,1E+00,2E+00,3E+00",
                 expected.c_str(),
             })
            QCOMPARE(placed(text), expected);
    }

    void statedAlignmentsHold() {
        QCOMPARE(parseBufferCsv("id,lower,upper,size,alignment\na,0,1,1,4\nb,0,1,1,6\n").alignment, 12);
    }

    void idsStayText() {
        QCOMPARE(placed("id,lower,upper,size\n\"=1+\"\"a\"\",b\",0,1,1"),
                 "id,lower,upper,size,offset\n\"'=1+\"\"a\"\",b\",0,1,1,0\n");
    }

    void faultsAreNamed() {
        const std::string header = "id,lower,upper,size\n";
        VERIFY_REFUSED(parseBufferCsv(""), "no header");
        VERIFY_REFUSED(parseBufferCsv(header + "a,0,1"), "row 2 has 3 fields");
        VERIFY_REFUSED(parseBufferCsv(header + "a,0,1,1.5"), "row 2: size is '1.5'");
        VERIFY_REFUSED(parseBufferCsv(header + "a,0,1,4.000"), "size is '4.000'");
        VERIFY_REFUSED(parseBufferCsv(header + "a,0,1,4\nTotal,0,1,4"), "row 3 is the total");
        VERIFY_REFUSED(parseBufferCsv(header + "a,0,1,-4"), "size is '-4'");
        VERIFY_REFUSED(parseBufferCsv(header + "a,2,1,4"), "ends before it begins");
        VERIFY_REFUSED(parseBufferCsv(header + "a,0,1,4\na,0,1,4"), "'a' is used twice");
        VERIFY_REFUSED(parseBufferCsv(header + "\"a,0,1,4"), "quotation mark");
        VERIFY_REFUSED(parseBufferCsv("id,lower,upper,size,offset\na,0,1,4,8\nb,0,1,4,"), "fixed offsets");
    }
};

TIDEMARK_SUITE(BufferCsvTest)

}  // namespace tidemark::test

#include "buffer_csv_test.moc"
