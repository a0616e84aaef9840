package jit

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const cleanMap = "7f00a0 1c first thing\n7f00c0 20 second\n"

func TestMapAsUsersSaveIt(t *testing.T) {
	want := []Load{{Start: 0x7f00a0, Size: 0x1c, Name: "first thing"}, {Start: 0x7f00c0, Size: 0x20, Name: "second"}}
	for name, text := range map[string]string{
		"clean":           cleanMap,
		"CRLF":            strings.ReplaceAll(cleanMap, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(cleanMap, "\n", "\r"),
		"BOM":             "\ufeff" + cleanMap,
		"blank lines":     "\n" + strings.ReplaceAll(cleanMap, "\n", "\n \n"),
		"no last newline": strings.TrimSpace(cleanMap),
		"upper case":      "7F00A0 1C first thing\n0X7F00C0 20 second\n",
		"0x":              "0x00000000007f00a0 0x000000000000001c first thing\n0x7f00c0 0x20 second\n",
		"padded":          "  7f00a0\t1c  first thing \n7f00c0   20\tsecond\t\n",
	} {
		code, err := ReadMap(strings.NewReader(text))
		if err != nil || !reflect.DeepEqual(code.Loads, want) || code.Skipped != 0 || code.Overlaps != 0 {
			t.Errorf("%s: got %+v, %v", name, code, err)
		}
	}
}

func TestBadMaps(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "no code",
		"\xff\xfe7\x00f\x00 \x001\x00":    "UTF-8",
		strings.Repeat("x", maxMapLine+1): "a line of more than",
	} {
		if _, err := ReadMap(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
	code, err := ReadMap(strings.NewReader("start size name\n10 0 empty\nffffffffffffffff 10 wraps\n" + cleanMap + "7f00e0 2"))
	if err != nil || len(code.Loads) != 2 || code.Skipped != 2 {
		t.Errorf("got %+v, %v", code, err)
	}
}

func TestSearchesEqualAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code := &Code{}
		for range rapid.IntRange(1, 30).Draw(t, "loads") {
			_ = code.add(Load{
				Start: rapid.Uint64Range(1, 60).Draw(t, "start"), Size: rapid.Uint64Range(1, 20).Draw(t, "size"),
				Time: rapid.Uint64Range(0, 9).Draw(t, "time"),
			})
		}
		code, _ = code.indexed()
		time := rapid.Uint64Range(0, 9).Draw(t, "when")
		for address := range uint64(90) {
			latest, ever, count := -1, 0, 0
			for i, load := range code.Loads {
				if address-load.Start < load.Size {
					if ever, count = i, count+1; load.Time <= time {
						latest = i
					}
				}
			}
			if got, _ := code.At(address, time); got != latest {
				t.Fatalf("At(%d, %d) = %d, want %d", address, time, got, latest)
			}
			if got, ok := code.Only(address); ok != (count == 1) || ok && got != ever {
				t.Fatalf("Only(%d) = %d, %v; %d loads are there", address, got, ok, count)
			}
		}
	})
}

// sampleDump loads "moved" at 0x1000 at time 10, moves it to 0x2000 at 20, and loads "later" at 0x1000 at 30.
func sampleDump(order binary.ByteOrder, spare uint32, lineBias uint64) []byte {
	return sampleDumpWith(order, spare, lineBias, "later", "stray\x00bytes", "b.js")
}

func sampleDumpWith(order binary.ByteOrder, spare uint32, lineBias uint64, later, firstFile, secondFile string) []byte {
	encode := func(fields ...any) (out []byte) {
		for _, field := range fields {
			if text, ok := field.(string); ok {
				field = []byte(text + "\x00")
			}
			out, _ = binary.Append(out, order, field)
		}
		return out
	}
	record := func(kind uint32, time uint64, fields ...any) []byte {
		body := encode(fields...)
		return encode(kind, uint32(recordHeaderSize+len(body)), time, body)
	}
	return encode(
		[]uint32{dumpMagic, 1, dumpHeaderSize, 62, spare, 7}, []uint64{0, 0},
		record(recordLines, 10, []uint64{0x1000, 2}, 0x1000+lineBias, []uint32{5, 0}, "a.js", 0x1004+lineBias, []uint32{6, 0}, "\xff"),
		record(recordLoad, 10, []uint64{0, 0x1000, 0x1000, 8, 1}, "moved", make([]byte, 8)),
		record(99, 15, "from a later version"),
		record(recordMove, 20, []uint64{0, 0x2000, 0x1000, 0x2000, 8, 1}),
		record(recordLines, 30, []uint64{0x1000, 2}, 0x1000+lineBias, []uint32{5, 0}, firstFile, 0x1004+lineBias, []uint32{6, 0}, secondFile),
		record(recordLoad, 30, []uint64{0, 0x1000, 0x1000, 8, 2}, later, make([]byte, 8)),
	)
}

func TestDump(t *testing.T) {
	for name, dump := range map[string][]byte{
		"little-endian": sampleDump(binary.LittleEndian, 0, 0),
		"big-endian":    sampleDump(binary.BigEndian, 0, 0),
		"V8":            sampleDump(binary.LittleEndian, signedByV8, 64),
	} {
		code, err := ReadDump(bytes.NewReader(dump))
		if err != nil {
			t.Fatal(name, err)
		}
		for _, c := range []struct {
			address, time  uint64
			function, file string
			line           int
		}{
			{0x1000, 9, "", "", 0}, {0x1003, 10, "moved", "a.js", 5}, {0x1004, 15, "moved", "a.js", 6}, {0x1008, 15, "", "", 0},
			{0x2004, 19, "", "", 0}, {0x2004, 20, "moved", "a.js", 6}, {0x1004, 30, "later", "", 0},
		} {
			var load Load
			if i, ok := code.At(c.address, c.time); ok {
				load = code.Loads[i]
			}
			if file, line := load.Line(c.address); load.Name != c.function || file != c.file || line != c.line {
				t.Errorf("%s: got %s %s:%d, want %+v", name, load.Name, file, line, c)
			}
		}
	}
}

func TestV8FileNamesWithStrayBytes(t *testing.T) {
	const script, stray = "/home/user/project/app.js", "\x9c\xe1\x55\x07\x63\x55\x00\x00\x13\xa2\x44\x81\x9f\x02\x6b\xc7"
	for rest, want := range map[string]string{script[freedBytes:]: script, "ct/lib.js": "", "ct/longer.js": ""} {
		code, err := ReadDump(bytes.NewReader(sampleDumpWith(binary.LittleEndian, signedByV8, 64, "JS:*f "+script+":1:20", stray+script[freedBytes:], stray+rest)))
		if err != nil {
			t.Fatal(err)
		}
		if file, line := code.Loads[2].Line(0x1004); file != want || file != "" && line != 6 {
			t.Errorf("%s: got %s:%d, want %q", rest, file, line, want)
		}
	}
}

func TestCutDumpKeepsWholeRecords(t *testing.T) {
	dump := sampleDump(binary.LittleEndian, 0, 0)
	code, err := ReadDump(bytes.NewReader(dump[:len(dump)-1]))
	if err != nil || len(code.Loads) != 2 {
		t.Errorf("got %+v, %v", code, err)
	}
}

func checkLoadsAreFound(t *testing.T, code *Code, err error) {
	if err != nil {
		return
	}
	for i, load := range code.Loads {
		if found, ok := code.At(load.Start+load.Size-1, load.Time); !ok || found < i {
			t.Errorf("load %d is not found at its last address", i)
		}
		load.Line(load.Start)
	}
}

func FuzzReadMap(f *testing.F) {
	f.Add(cleanMap + "0x7f00b0 0X40 over\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		code, err := ReadMap(strings.NewReader(text))
		checkLoadsAreFound(t, code, err)
	})
}

func FuzzReadDump(f *testing.F) {
	f.Add(sampleDump(binary.LittleEndian, signedByV8, 64))
	f.Add(sampleDump(binary.BigEndian, 0, 0))
	f.Fuzz(func(t *testing.T, dump []byte) {
		code, err := ReadDump(bytes.NewReader(dump))
		checkLoadsAreFound(t, code, err)
	})
}
