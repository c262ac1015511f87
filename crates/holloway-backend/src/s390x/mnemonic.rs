//! Every instruction that is emitted, under the fields that it takes its operands in.
//!
//! A row gives the instruction's bytes with all those fields at zero. So this one table drives the
//! encoder, the listing, the choice between short and long forms, and the test against binutils.

use super::encoding::{Field, Operand};
use crate::location::Class;

const fn gpr(at: u8) -> Field {
    Field::Reg { at, class: Class::Int }
}

const fn fpr(at: u8) -> Field {
    Field::Reg { at, class: Class::Float }
}

const fn signed(at: u8, width: u8) -> Field {
    Field::Signed { at, width }
}

const fn unsigned(at: u8, width: u8) -> Field {
    Field::Unsigned { at, width }
}

const fn mask(at: u8) -> Field {
    unsigned(at, 4)
}

const SHORT: Field = Field::Memory { at: 16, has_index: false, is_long: false };
const LONG: Field = Field::Memory { at: 16, has_index: false, is_long: true };
const SHORT_INDEXED: Field = Field::Memory { at: 16, has_index: true, is_long: false };
const LONG_INDEXED: Field = Field::Memory { at: 16, has_index: true, is_long: true };
const SECOND: Field = Field::Memory { at: 32, has_index: false, is_long: false };

macro_rules! mnemonics {
    ($($fields:tt { $($name:ident $bytes:literal),* $(,)? })*) => {
        /// An instruction, by its name in the architecture's manual.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Mnemonic {
            $($($name,)*)*
        }

        const ROWS: &[(Mnemonic, u64, &[Field])] = &[$($((Mnemonic::$name, $bytes, &$fields),)*)*];
    };
}

mnemonics! {
    // Between registers.
    [gpr(8), gpr(12)] {
        Basr 0x0d00, Ltr 0x1200, Lcr 0x1300, Nr 0x1400, Clr 0x1500, Or 0x1600, Xr 0x1700,
        Lr 0x1800, Cr 0x1900, Ar 0x1a00, Sr 0x1b00, Alr 0x1e00, Slr 0x1f00,
    }
    [gpr(12)] { Br 0x07f0, Nopr 0x0700 }
    [gpr(24), gpr(28)] {
        Ltgr 0xb902_0000, Lcgr 0xb903_0000, Lgr 0xb904_0000, Lgbr 0xb906_0000, Lghr 0xb907_0000,
        Lgfr 0xb914_0000, Llgfr 0xb916_0000, Llgcr 0xb984_0000, Llghr 0xb985_0000,
        Cgr 0xb920_0000, Clgr 0xb921_0000, Msr 0xb252_0000, Msgr 0xb90c_0000,
        Mlgr 0xb986_0000, Mlr 0xb996_0000, Dsgr 0xb90d_0000, Dsgfr 0xb91d_0000,
        Dlgr 0xb987_0000, Dlr 0xb997_0000,
    }
    [gpr(24), gpr(28), gpr(16)] {
        Ngrk 0xb9e4_0000, Ogrk 0xb9e6_0000, Xgrk 0xb9e7_0000, Agrk 0xb9e8_0000, Sgrk 0xb9e9_0000,
        Algrk 0xb9ea_0000, Slgrk 0xb9eb_0000, Mgrk 0xb9ec_0000, Msgrkc 0xb9ed_0000,
        Nrk 0xb9f4_0000, Ork 0xb9f6_0000, Xrk 0xb9f7_0000, Ark 0xb9f8_0000, Srk 0xb9f9_0000,
        Alrk 0xb9fa_0000, Slrk 0xb9fb_0000, Msrkc 0xb9fd_0000,
    }
    [gpr(24), gpr(28), mask(16)] { Locgr 0xb9e2_0000 }

    // With an immediate.
    [gpr(8), signed(16, 16)] {
        Lghi 0xa709_0000, Ahi 0xa70a_0000, Aghi 0xa70b_0000, Mhi 0xa70c_0000, Mghi 0xa70d_0000,
        Chi 0xa70e_0000, Cghi 0xa70f_0000,
    }
    [gpr(8), unsigned(16, 16)] {
        Nill 0xa507_0000, Oill 0xa50b_0000, Llihh 0xa50c_0000, Llihl 0xa50d_0000,
        Llilh 0xa50e_0000, Llill 0xa50f_0000,
        Tmlh 0xa700_0000, Tmll 0xa701_0000, Tmhh 0xa702_0000, Tmhl 0xa703_0000,
    }
    [gpr(8), signed(16, 32)] {
        Lgfi 0xc001_0000_0000, Msgfi 0xc200_0000_0000, Msfi 0xc201_0000_0000,
        Agfi 0xc208_0000_0000, Afi 0xc209_0000_0000, Cgfi 0xc20c_0000_0000, Cfi 0xc20d_0000_0000,
    }
    [gpr(8), unsigned(16, 32)] {
        Xihf 0xc006_0000_0000, Xilf 0xc007_0000_0000, Iihf 0xc008_0000_0000,
        Nihf 0xc00a_0000_0000, Nilf 0xc00b_0000_0000, Oihf 0xc00c_0000_0000, Oilf 0xc00d_0000_0000,
        Llihf 0xc00e_0000_0000, Llilf 0xc00f_0000_0000,
        Slgfi 0xc204_0000_0000, Slfi 0xc205_0000_0000, Algfi 0xc20a_0000_0000,
        Alfi 0xc20b_0000_0000, Clgfi 0xc20e_0000_0000, Clfi 0xc20f_0000_0000,
    }
    [gpr(8), gpr(12), signed(16, 16)] { Ahik 0xec00_0000_00d8, Aghik 0xec00_0000_00d9 }
    [gpr(8), signed(16, 16), mask(12)] { Locghi 0xec00_0000_0046 }
    // The first and the last bit to keep, and the rotation. All other bits are cleared.
    [gpr(8), gpr(12), unsigned(18, 6), unsigned(26, 6), unsigned(34, 6)] { Risbgz 0xec00_0080_0055 }

    // Between a register and memory.
    [gpr(8), SHORT_INDEXED] {
        Sth 0x4000_0000, La 0x4100_0000, Stc 0x4200_0000, St 0x5000_0000, N 0x5400_0000,
        Cl 0x5500_0000, O 0x5600_0000, X 0x5700_0000, C 0x5900_0000, A 0x5a00_0000, S 0x5b00_0000,
        Al 0x5e00_0000, Sl 0x5f00_0000, Ms 0x7100_0000,
    }
    [gpr(8), LONG_INDEXED] {
        Ltg 0xe300_0000_0002, Lg 0xe300_0000_0004, Ag 0xe300_0000_0008, Sg 0xe300_0000_0009,
        Alg 0xe300_0000_000a, Slg 0xe300_0000_000b, Msg 0xe300_0000_000c, Lt 0xe300_0000_0012,
        Lgf 0xe300_0000_0014, Lgh 0xe300_0000_0015, Llgf 0xe300_0000_0016, Cg 0xe300_0000_0020,
        Clg 0xe300_0000_0021, Stg 0xe300_0000_0024, Sty 0xe300_0000_0050, Msy 0xe300_0000_0051,
        Msc 0xe300_0000_0053, Ny 0xe300_0000_0054, Cly 0xe300_0000_0055, Oy 0xe300_0000_0056,
        Xy 0xe300_0000_0057, Cy 0xe300_0000_0059, Ay 0xe300_0000_005a, Sy 0xe300_0000_005b,
        Aly 0xe300_0000_005e, Sly 0xe300_0000_005f, Sthy 0xe300_0000_0070, Lay 0xe300_0000_0071,
        Stcy 0xe300_0000_0072, Lgb 0xe300_0000_0077, Ng 0xe300_0000_0080, Og 0xe300_0000_0081,
        Xg 0xe300_0000_0082, Msgc 0xe300_0000_0083, Llgc 0xe300_0000_0090, Llgh 0xe300_0000_0091,
    }
    // The count of a shift has the form of an address.
    [gpr(8), gpr(12), LONG] {
        Srag 0xeb00_0000_000a, Srlg 0xeb00_0000_000c, Sllg 0xeb00_0000_000d,
        Srak 0xeb00_0000_00dc, Srlk 0xeb00_0000_00de, Sllk 0xeb00_0000_00df,
    }

    // On memory alone.
    [SHORT] { Stckf 0xb27c_0000 }
    [SHORT, unsigned(8, 8)] {
        Tm 0x9100_0000, Mvi 0x9200_0000, Cli 0x9500_0000,
    }
    [LONG, unsigned(8, 8)] { Tmy 0xeb00_0000_0051, Mviy 0xeb00_0000_0052, Cliy 0xeb00_0000_0055 }
    [LONG, signed(8, 8)] { Asi 0xeb00_0000_006a, Agsi 0xeb00_0000_007a }
    [SHORT, signed(32, 16)] {
        Mvhhi 0xe544_0000_0000, Mvghi 0xe548_0000_0000, Mvhi 0xe54c_0000_0000,
        Chhsi 0xe554_0000_0000, Cghsi 0xe558_0000_0000, Chsi 0xe55c_0000_0000,
    }
    [SHORT, unsigned(32, 16)] {
        Clhhsi 0xe555_0000_0000, Clghsi 0xe559_0000_0000, Clfhsi 0xe55d_0000_0000,
    }
    [Field::Block, SECOND] { Mvc 0xd200_0000_0000, Xc 0xd700_0000_0000 }
    [gpr(8), gpr(12), SHORT] { Mvcle 0xa800_0000 }

    // Relative to the instruction, in halfwords.
    [mask(8), signed(16, 16)] { Brc 0xa704_0000 }
    [mask(8), signed(16, 32)] { Brcl 0xc004_0000_0000 }
    [gpr(8), gpr(12), mask(32), signed(16, 16)] {
        Cgrj 0xec00_0000_0064, Clgrj 0xec00_0000_0065, Crj 0xec00_0000_0076, Clrj 0xec00_0000_0077,
    }
    [gpr(8), signed(32, 8), mask(12), signed(16, 16)] { Cgij 0xec00_0000_007c, Cij 0xec00_0000_007e }
    [gpr(8), unsigned(32, 8), mask(12), signed(16, 16)] { Clgij 0xec00_0000_007d, Clij 0xec00_0000_007f }
    [gpr(8), signed(16, 32)] {
        Larl 0xc000_0000_0000, Lgrl 0xc408_0000_0000, Stgrl 0xc40b_0000_0000,
        Exrl 0xc600_0000_0000, Cgrl 0xc608_0000_0000, Clgrl 0xc60a_0000_0000,
    }

    // Floats.
    [fpr(8), fpr(12)] { Ldr 0x2800 }
    [fpr(24)] { Lzdr 0xb375_0000 }
    [fpr(24), fpr(28)] {
        Ldebr 0xb304_0000, Cebr 0xb309_0000, Aebr 0xb30a_0000, Sebr 0xb30b_0000, Debr 0xb30d_0000,
        Sqebr 0xb314_0000, Sqdbr 0xb315_0000, Meebr 0xb317_0000, Cdbr 0xb319_0000,
        Adbr 0xb31a_0000, Sdbr 0xb31b_0000, Mdbr 0xb31c_0000, Ddbr 0xb31d_0000, Ledbr 0xb344_0000,
        Lpdfr 0xb370_0000, Lcdfr 0xb373_0000,
    }
    [fpr(24), mask(16), fpr(28)] { Fiebr 0xb357_0000, Fidbr 0xb35f_0000 }
    [fpr(24), gpr(28)] {
        Cefbr 0xb394_0000, Cdfbr 0xb395_0000, Cegbr 0xb3a4_0000, Cdgbr 0xb3a5_0000,
        Ldgr 0xb3c1_0000,
    }
    [fpr(24), mask(16), gpr(28), mask(20)] {
        Celfbr 0xb390_0000, Cdlfbr 0xb391_0000, Celgbr 0xb3a0_0000, Cdlgbr 0xb3a1_0000,
    }
    [gpr(24), fpr(28)] { Lgdr 0xb3cd_0000 }
    [gpr(24), mask(16), fpr(28)] {
        Cfebr 0xb398_0000, Cfdbr 0xb399_0000, Cgebr 0xb3a8_0000, Cgdbr 0xb3a9_0000,
    }
    [gpr(24), mask(16), fpr(28), mask(20)] {
        Clfebr 0xb39c_0000, Clfdbr 0xb39d_0000, Clgebr 0xb3ac_0000, Clgdbr 0xb3ad_0000,
    }
    [fpr(8), SHORT_INDEXED] {
        Std 0x6000_0000, Ld 0x6800_0000, Ste 0x7000_0000, Le 0x7800_0000,
        Ceb 0xed00_0000_0009, Aeb 0xed00_0000_000a, Seb 0xed00_0000_000b, Deb 0xed00_0000_000d,
        Meeb 0xed00_0000_0017, Cdb 0xed00_0000_0019, Adb 0xed00_0000_001a, Sdb 0xed00_0000_001b,
        Mdb 0xed00_0000_001c, Ddb 0xed00_0000_001d,
    }
    [fpr(8), LONG_INDEXED] {
        Ley 0xed00_0000_0064, Ldy 0xed00_0000_0065, Stey 0xed00_0000_0066, Stdy 0xed00_0000_0067,
    }
}

impl Mnemonic {
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Mnemonic> {
        ROWS.iter().map(|row| row.0)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    #[inline]
    pub fn fields(self) -> &'static [Field] {
        ROWS[self as usize].2
    }

    /// 2, 4 or 6. No instruction starts with a zero byte.
    #[inline]
    pub fn length(self) -> usize {
        (ROWS[self as usize].1.ilog2() as usize / 16 + 1) * 2
    }

    /// Six bytes that start with the instruction, if the operands fit it.
    #[inline]
    pub fn encode(self, operands: &[Operand]) -> Option<[u8; 6]> {
        if operands.len() != self.fields().len() {
            return None;
        }
        let mut bits = ROWS[self as usize].1 << (48 - 8 * self.length());
        for (field, &operand) in self.fields().iter().zip(operands) {
            bits |= field.encode(operand)?;
        }
        bits.to_be_bytes().last_chunk().copied()
    }
}
