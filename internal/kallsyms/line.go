package kallsyms

import "bytes"

const byteOrderMark = "\uFEFF"

// Line is one line of kallsyms. It points into the text.
type Line struct {
	Address      uint64
	Type         byte // as nm prints it
	Name, Module []byte
}

// Parse splits one line.
func (l *Line) Parse(text []byte) (ok bool) {
	l.Address, text, ok = cutHex(skipSpace(text))
	if text = skipSpace(text); !ok || len(text) < 3 || text[1] > ' ' {
		return false
	}
	l.Type, text = text[0], skipSpace(text[2:])
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	l.Name, l.Module = text, nil
	if len(text) > 0 && text[len(text)-1] == ']' {
		if open := bytes.LastIndexByte(text, '['); open > 0 && text[open-1] <= ' ' {
			l.Name, l.Module = bytes.TrimRight(text[:open], " \t"), text[open+1:len(text)-1]
		}
	}
	return len(l.Name) > 0 && len(l.Name) <= maxName
}

// namesCodeOrData leaves out absolute and read-only symbols, and the assembler's labels and mapping symbols.
func (l *Line) namesCodeOrData() bool {
	switch l.Type | 0x20 {
	case 't', 'w', 'd', 'b':
		return l.Name[0] != '$' && !bytes.HasPrefix(l.Name, []byte(".L"))
	}
	return false
}

func skipSpace(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// cutHex reads a number that white space or the end of the text follows. It is several times faster than strconv,
// which matters for 200,000 lines at the start of every report.
func cutHex(text []byte) (value uint64, rest []byte, ok bool) {
	const digits = "" + // the value of each byte from '0' to 'f', or 0xff
		"\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\xff\xff\xff\xff\xff\xff\xff\x0a\x0b\x0c\x0d\x0e\x0f" +
		"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff" +
		"\x0a\x0b\x0c\x0d\x0e\x0f"
	if len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x' {
		text = text[2:]
	}
	n := 0
	if len(text) > 8 && string(text[:8]) == "ffffffff" { // as nearly all of a kernel's addresses start
		value, n = 0xffffffff, 8
	}
	for ; n < len(text); n++ {
		index := text[n] - '0'
		if int(index) >= len(digits) || digits[index] == 0xff {
			break
		}
		value = value<<4 | uint64(digits[index])
	}
	return value, text[n:], n > 0 && n <= 16 && (n == len(text) || text[n] <= ' ')
}
