package dwarf

import "github.com/perfx/perfx/internal/cursor"

// form is a DW_FORM constant: how an attribute's value is stored.
type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
)

// format is what the size of a form depends on.
type format struct {
	version                 uint16
	addressSize, offsetSize uint8
}

// value is an attribute as stored. For text or bytes stored in place, number is their offset in the section.
type value struct {
	number uint64
	form   form // zero if the attribute is absent
}

func (v value) present() bool { return v.form != 0 }

const variableSize = -1

func (f format) size(kind form) int {
	switch kind {
	case formFlagPresent, formImplicitConst:
		return 0
	case formData1, formFlag, formRef1, formStrx1, formAddrx1:
		return 1
	case formData2, formRef2, formStrx2, formAddrx2:
		return 2
	case formStrx3, formAddrx3:
		return 3
	case formData4, formRef4, formRefSup4, formStrx4, formAddrx4:
		return 4
	case formData8, formRef8, formRefSig8, formRefSup8:
		return 8
	case formData16:
		return 16
	case formAddr:
		return int(f.addressSize)
	case formRefAddr:
		if f.version == 2 {
			return int(f.addressSize)
		}
		return int(f.offsetSize)
	case formStrp, formSecOffset, formStrpSup, formLineStrp, formGNURefAlt, formGNUStrpAlt:
		return int(f.offsetSize)
	}
	return variableSize
}

// read consumes one value. An unknown form fails the cursor, because nothing after it can be found.
func (f format) read(c *cursor.Cursor, kind form) value {
	v := value{number: c.Offset(), form: kind}
	switch kind {
	case formExprloc, formBlock:
		c.Skip(c.ULEB())
	case formUdata, formRefUdata, formStrx, formAddrx, formLoclistx, formRnglistx, formGNUAddrIndex, formGNUStrIndex:
		v.number = c.ULEB()
	case formSdata:
		v.number = uint64(c.SLEB())
	case formString:
		c.CString()
	case formBlock1:
		c.Skip(uint64(c.U8()))
	case formBlock2:
		c.Skip(uint64(c.U16()))
	case formBlock4:
		c.Skip(uint64(c.U32()))
	case formData16:
		c.Skip(16)
	case formFlagPresent, formImplicitConst:
	case formIndirect:
		if actual := form(c.ULEB()); actual != formIndirect {
			return f.read(c, actual)
		}
		c.Fail()
	default:
		v.number = c.Uint(f.size(kind))
	}
	return v
}

// text returns a string that does not depend on a unit's table of string offsets. Home is where v was read.
func (f *file) text(v value, home cursor.Cursor) []byte {
	switch v.form {
	case formString:
	case formStrp:
		home = f.strings()
	case formLineStrp:
		home = f.lineStrings()
	case formStrpSup, formGNUStrpAlt:
		alternate := f.data.alternate()
		if alternate == nil {
			return nil
		}
		home = alternate.strings()
	default:
		return nil
	}
	return home.StringAt(v.number, maxStringLength)
}
