"""The one place where genotype files are opened. A format's module is imported only when it is needed."""

from collections.abc import Callable
from dataclasses import dataclass

from admixprs.errors import InputError
from admixprs.formats.genotypes.protocol import GenotypeFile, ReadSettings
from admixprs.formats.streams import TextFile


def _open_plink(path: str, settings: ReadSettings) -> GenotypeFile:
    from admixprs.formats.genotypes.plink import PlinkFile

    return PlinkFile(path, settings)


def open_vcf_or_bcf(path: str, settings: ReadSettings) -> GenotypeFile:
    file = TextFile(path)
    if not file.path.is_file():
        raise InputError(f"{path} is a pipe, but genotypes are read more than once. Save them to a file.")
    with file.stream() as stream:
        is_bcf = stream.read(3) == b"BCF"
    if is_bcf:
        from admixprs.formats.genotypes.bcf import BcfFile

        return BcfFile(path, settings)
    from admixprs.formats.genotypes.vcf import VcfFile

    return VcfFile(path, settings)


def _open_bgen(path: str, settings: ReadSettings) -> GenotypeFile:
    from admixprs.formats.genotypes.bgen import BgenFile

    return BgenFile(path, settings)


@dataclass
class GenotypeFormat:
    open: Callable[[str, ReadSettings], GenotypeFile]
    suffix: str = ""  # which the user leaves off the path
    opens_side_by_side: bool = False  # whether several files may take a thread each
    skips_records: bool = False  # whether it can read just the wanted sites


# By the name of each one's flag.
FORMATS = {
    "pfile": GenotypeFormat(_open_plink, ".pgen", opens_side_by_side=True),
    "bfile": GenotypeFormat(_open_plink, ".bed", opens_side_by_side=True),
    "vcf": GenotypeFormat(open_vcf_or_bcf, skips_records=True),
    "bgen": GenotypeFormat(_open_bgen, skips_records=True),
}
