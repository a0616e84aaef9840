package tracefmt

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/perfx/perfx/internal/abi"
	"github.com/perfx/perfx/internal/safetext"
)

const sampleFields = `name: probe
ID: 7
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;

	field:s8 tiny;	offset:2;	size:1;	signed:1;
	field:int ret;	offset:4;	size:4;	signed:1;
	field:unsigned long bits;	offset:8;	size:8;	signed:0;
	field:const char * where;	offset:16;	size:8;	signed:0;
	field:char comm[8];	offset:24;	size:8;	signed:0;
	field:__data_loc char[] path;	offset:32;	size:4;	signed:0;
	field:__rel_loc u16[] pair;	offset:36;	size:4;	signed:0;
	field:__u8 addr[16];	offset:40;	size:16;	signed:0;
	field:unsigned long mask[1];	offset:56;	size:8;	signed:0;

print fmt: `

func sampleData(order abi.Order, ret int32, bits uint64, path string) []byte {
	o := order.Binary()
	raw := o.AppendUint32(append(o.AppendUint16(nil, 7), 0xfe, 0), uint32(ret))
	raw = append(o.AppendUint64(o.AppendUint64(raw, bits), 0xffff1000), "12345678"...)
	raw = o.AppendUint32(o.AppendUint32(raw, uint32(len(path)+1)<<16|68), 4<<16|24)
	raw = o.AppendUint64(append(raw, 0x20, 1, 0xd, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xab), 0x1_0000_00f5)
	return append(o.AppendUint16(o.AppendUint16(raw, 0x102), 3), path+"\x00"...)
}

func sectionOf(order abi.Order, formats ...string) []byte {
	o := order.Binary()
	data := o.AppendUint32(append([]byte(Magic+"0.6\x00"), byte(truth(bool(order))), 8), 4096)
	data = o.AppendUint64(append(o.AppendUint64(append(data, "header_page\x00"...), 0), "header_event\x00"...), 0)
	data = o.AppendUint32(append(o.AppendUint32(o.AppendUint32(data, 0), 1), "demo\x00"...), uint32(len(formats)))
	for _, format := range formats {
		data = append(o.AppendUint64(data, uint64(len(format))), format...)
	}
	constants := "0xffff1000 : \"idle\\n\"\n"
	return append(o.AppendUint32(o.AppendUint32(data, 0), uint32(len(constants))), constants...)
}

func compiled(t interface{ Fatal(...any) }, order abi.Order, printFmt string) *Format {
	section, err := Parse(sectionOf(order, sampleFields+printFmt+"\n"))
	if err != nil {
		t.Fatal(err)
	}
	return section.Format(7)
}

func newPrinter() *Printer {
	return &Printer{Symbol: func(address uint64) (string, uint64) {
		if address>>16 != 0xffff {
			return "", 0
		}
		return "start", address & 0xffff
	}}
}

const rawFields = " tiny=-2 ret=-22 bits=0x105 where=0xffff1000 comm=12345678 path=/a b pair=ARRAY["

func examples() map[string]string {
	return map[string]string{
		`"%d %u %hhx %ld %5d|%-5d|%05d|%+d", REC->tiny, REC->ret, REC->ret, (long)REC->ret, REC->ret, REC->ret, REC->ret, 3`: "-2 4294967274 ea -22   -22|-22  |-0022|+3",
		`"%#x %#x %#08lx %llX %#o %.4u %.0x%% %*d", 0, 255, REC->bits, 0xabULL, 8, 12, 0, -3, 1`:                             "0 0xff 0x000105 AB 010 0012 % 1  ",
		`"%s|%.3s|%6s|%.*s|%c%c" "!\n", REC->comm, REC->comm, __get_str(path), 2, "xyz", 'a', REC->comm[1]`:                  "12345678|123|  /a b|xy|a2!",
		`"%s %s %s", REC->where, (char *)REC->bits, REC->ret < 0 ? "failed" : REC->ret ? "some" : "none"`:                    "idle 105 failed",
		`"%p %p %ps %pS %pS", REC->where, 0, REC->where, (void *)REC->where, REC->bits`:                                      "0xffff1000 (nil) start start+0x1000 0x105",
		`"%d %d %d %lu %d", 1 + 2 * 3 << 1, -7 / 2, -1 < 1U, sizeof(u16) + (REC)->bits % 0, !REC->ret || ~0 & 4`:             "14 -3 0 2 1",
		`"%d %d", (u8)-1, (gfp_t)(1) + (SOME_ENUM) - 3`:                                                                      "255 -2",
		`"%s", __print_flags(REC->bits, "|", {0, "NONE"}, {5, "AC"}, {1, "A"}, {1 << UNKNOWN, "X"}, {2, "B"}, {0, NULL})`:    "AC|0x100",
		`"%s %s", __print_symbolic(REC->ret, {-22, "EINVAL"}), __print_symbolic(REC->ret, {1, "ONE"}, { })`:                  "EINVAL 0xffffffea",
		`"%s %u", __print_array(__get_rel_dynamic_array(pair), 9, sizeof(u16)), __get_rel_dynamic_array_len(pair)`:           "{0x102,0x3} 4",
		`"%s %s %*phC", __print_hex(REC->addr, 3), __print_hex_str(REC->addr, 2), 2, REC->addr`:                              "20 01 0d 2001 20:01",
		`"%pI4 %pi4 %pI6c %pM", REC->addr, REC->addr, REC->addr, &REC->addr`:                                                 "32.1.13.184 032.001.013.184 2001:db8::ab 20:01:0d:b8:00:00",
		`"%pU %pUL", REC->addr, REC->addr`:                                "20010db8-0000-0000-0000-0000000000ab B80D0120-0000-0000-0000-0000000000AB",
		`"%s %s", __get_cpumask(mask), __get_bitmask(mask)`:               "0,2,4-7,32 00000001,000000f5",
		"\"a\\tb\\nc\x1b[2J%d\", __builtin_expect(!!(REC->ret), 0), 2, 3": `a b c\x1b[2J1`,
	}
}

func TestPrintFormats(t *testing.T) {
	for _, order := range []abi.Order{abi.LittleEndian, abi.BigEndian} {
		raw, printer, buffer := sampleData(order, -22, 0x105, "/a b"), newPrinter(), make([]byte, 0, 1024)
		for printFmt, want := range examples() {
			format := compiled(t, order, printFmt)
			if got := string(printer.Append(nil, format.Text(false), raw)); got != want {
				t.Errorf("%s (%v)\n got %q\nwant %q", printFmt, format.Problem, got, want)
			}
			if n := testing.AllocsPerRun(3, func() { printer.Append(buffer, format.Text(false), raw) }); n > 0 {
				t.Errorf("%s allocates %v times", printFmt, n)
			}
		}
	}
}

func TestWhatCannotBeFollowedGivesRawFields(t *testing.T) {
	for printFmt, why := range map[string]string{
		`"%u", jiffies_to_msecs(REC->bits)`:                               "jiffies_to_msecs",
		`"%lu", sizeof(struct page)`:                                      "size",
		`"%d", REC->nothing`:                                              "nothing",
		`"` + strings.Repeat("%d", 300) + `"` + strings.Repeat(",1", 300): "conversions",
		`"%d %d", 1`:                             `","`,
		`"%s", ({ int x; x; })`:                  "{",
		`"%d`:                                    "quotation",
		`"%d", ` + strings.Repeat("(", 100_000):  "deep",
		`"%d", ` + strings.Repeat("1?1:", 9_000): "deep",
	} {
		format := compiled(t, abi.Native, printFmt)
		got := string(newPrinter().Append(nil, format.Text(false), sampleData(abi.Native, -22, 0x105, "/a b")))
		if !strings.HasPrefix(got, markUnparsed+rawFields) || !strings.Contains(fmt.Sprint(format.Problem), why) {
			t.Errorf("%.40s: %v: %s", printFmt, format.Problem, got)
		}
	}
}

func TestOneField(t *testing.T) {
	format := compiled(t, abi.Native, `"path=%s xret=1 ret=%s%s at 0x%lx", __get_str(path), __print_symbolic(REC->ret, {-22, "EINVAL"}), "+", REC->bits`)
	for name, want := range map[string]string{"path": "/a b|/a b", "ret": "EINVAL+|-22", "bits": "0x105|0x105", "common_type": "7|7"} {
		raw, field, p := sampleData(abi.Native, -22, 0x105, "/a b"), format.Field(name), newPrinter()
		if got := string(p.Append(append(p.Append(nil, field.Text(false), raw), '|'), field.Text(true), raw)); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	raw := sampleData(abi.Native, 1<<30, 0, strings.Repeat("x", 60_000))
	for printFmt, want := range map[string]int{
		`"%*d", REC->ret, 1`:  maxWidth,
		`"%.999999999d", 1`:   maxWidth,
		`"%s", REC->path`:     maxText + len(markCut),
		`"%d", REC->comm[99]`: 1,
	} {
		if got := newPrinter().Append(nil, compiled(t, abi.Native, printFmt).Text(false), raw); len(got) != want {
			t.Errorf("%s gives %d bytes, want %d", printFmt, len(got), want)
		}
	}
	for _, size := range []int{0, 7, 34, 70} {
		if got := newPrinter().Append(nil, compiled(t, abi.Native, `"%d %s", REC->ret, REC->path`).Text(false), raw[:size]); string(got) != markShort {
			t.Errorf("%d bytes of a sample give %q", size, got)
		}
	}
	section, err := Parse(sectionOf(abi.Native, sampleFields, strings.Repeat(" ", maxFormatSize+1)))
	if err == nil || section.Format(7) == nil {
		t.Errorf("after a format that is too large: %v, %v", err, section.Format(7))
	}
	for whole := sectionOf(abi.Native, sampleFields); len(whole) > 0; {
		whole = whole[:len(whole)-1]
		if _, err := Parse(whole); err == nil {
			t.Fatalf("the first %d bytes pass for whole", len(whole))
		}
	}
}

func TestSamplesAreSpeltAsByFmt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order, ret, bits := abi.Order(rapid.Bool().Draw(t, "order")), rapid.Int32().Draw(t, "ret"), rapid.Uint64().Draw(t, "bits")
		path := strings.ReplaceAll(rapid.String().Draw(t, "path"), "\x00", "")
		shape := rapid.StringMatching(`%[-0]?([1-9][0-9]?)?`).Draw(t, "shape")
		format := compiled(t, order, fmt.Sprintf(`"%sd %[1]slx %%d %%lu %%s", REC->ret, REC->bits, REC->ret >> 3, REC->bits / 7 + REC->ret, __get_str(path)`, shape))
		want := fmt.Sprintf(shape+"d "+shape+"x %d %d %s", ret, bits, ret>>3, bits/7+uint64(ret), safetext.Clean(path))
		if got := string(newPrinter().Append(nil, format.Text(false), sampleData(order, ret, bits, path))); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func checkAnyInput(t *testing.T, data, raw []byte) {
	section, _ := Parse(data)
	for id := range section.formats {
		format := section.Format(id)
		texts := []Text{format.Text(false), format.Text(true)}
		for _, field := range format.Fields {
			if texts = append(texts, field.Text(false), field.Text(true)); format.NameText(field) != nil {
				texts = append(texts, format.NameText(field))
			}
		}
		for _, text := range texts {
			if got := string(newPrinter().Append(nil, text, raw)); got != safetext.Clean(got) || len(got) > maxText+len(markCut) {
				t.Fatalf("not safe to print: %q", got)
			}
		}
	}
}

func FuzzSection(f *testing.F) {
	for _, order := range []abi.Order{abi.LittleEndian, abi.BigEndian} {
		f.Add(sectionOf(order, sampleFields+`"ret=%d %s %s", REC->ret, REC->where, __get_str(path)`), sampleData(order, 1, 2, "\x1b"))
	}
	f.Fuzz(checkAnyInput)
}

func FuzzFormat(f *testing.F) {
	for printFmt := range examples() {
		f.Add(sampleFields, printFmt, sampleData(abi.Native, -22, 0x105, "é\n"))
	}
	f.Fuzz(func(t *testing.T, fields, printFmt string, raw []byte) {
		checkAnyInput(t, sectionOf(len(raw)%2 == 0, fields+printFmt), raw)
	})
}
