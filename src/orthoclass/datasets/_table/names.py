"""The reader's vocabulary. A tool's exact name decides; any other is a reason to look closer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from functools import lru_cache

NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
NO_VALUE = re.compile(
    r"|[#<]?n[./]?a[.>]?|[+-]?nan|nat|#?null!?|none|nil|missing|\\n|#nv|\?|\.|[-–—]{1,3}", re.I
)
# Rows that HTSeq, STAR, featureCounts, HUMAnN, MetaPhlAn, Seurat and others write among features.
COUNTER = re.compile(
    r"(X?__)?(no_feature|too_low_aQual|not_aligned|alignment_not_unique)|X?__ambiguous|\*"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+|nCount_RNA|numOtus|EWEIGHT"
    r"|UN(MAPPED|INTEGRATED|GROUPED|KNOWN|CLASSIFIED)"
)
# Columns that pandas and CellProfiler write, and the sets of featureCounts and PLINK.
_BOOKKEEPING = re.compile(r"Unnamed: 0$|(Image_)?Metadata_|(Image|Object|Table)Number$")
_TOGETHER = {"Geneid", "Chr", "Start", "End", "Strand", "Length"}, {"FID", "IID", "PAT", "MAT"}
ACCESSION = re.compile(r"ENS[A-Z]*[GTP]\d|[NX][MR]_\d|ILMN_\d|cg\d{8}|AT\dG\d|FBgn\d|\S+_at$|sp\|")


@lru_cache(maxsize=2**17)  # each name is asked about several times
def _words(name: str) -> str:
    """Write "MouseID" and "mouse_id" as "mouse id". Nitric oxide, NO, is no number."""
    name = {"#": "no", "...1": "no", "NO": ""}.get(name, name[:200])
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _called(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern)
    return lambda name: bool(compiled.fullmatch(_words(name)))


_NUMBERED = "( ?(id|no|nr|num|number|name|code|barcode)s?)"
is_label = _called(r"(class )?labels?|class(es)?|targets?|gnd|y")
is_date = _called(r"(.* )?(date|datetime|timestamp)|date .*")
is_nameless = _called(r"unnamed \d+( \d)?|index level \d")  # made up by pandas or by this reader
is_id = _called(
    r"(.* )?(id|ids|uid|uuid|identifier)|id [a-z]+|name|barcode|mrn|index|idx|no|nr|s no|level 0"
    rf"|(sample|patient|subject|participant|specimen|donor|mouse|record|row|obs){_NUMBERED}?"
    rf"|(individual|animal|case|observation|file|image|img|user|customer|person|serial){_NUMBERED}"
    r"|unnamed 0( \d)?|index level \d"
)
is_subject = _called(
    r"(id )?(patient|subject|subj|participant|individual|donor|animal|mouse|rat|person|volunteer"
    rf"|proband|paciente|paziente|sujet|speaker|writer|cell ?line)s?{_NUMBERED}?"
    r"|(case|user|customer|pt|pat) ?ids?|mrn|usubjid|fid|groups"
)
is_batch = _called(
    r"(batch|plate|run|lane|site|center|centre|cage|litter|cohort|session|visit|replicate|rep|fold"
    rf"|split){_NUMBERED}?|(run|injection) order|(image )?metadata .*"
)
is_one_word = _called(r"\w+")
is_plural = _called(r"(?!groups|obs)\w+s")  # "patients" counts them, and IDS is a gene
is_measure = _called(
    r"(.* )?(age|year|dose|weight|height|income|salary|price|area|count|size)s?( .*)?|[fs]sc [ahw]"
)
_STATISTICS = re.compile(  # each under the name of its method in pandas
    r"(?P<sum>(grand |sub ?)?totals?|all|sum|summe|gesamt|totale|totaal|lib(rary)? size"
    r"|(row|col(umn)?) ?(sum|total)s?|(total|mapped|aligned) (reads|counts|umis?))"
    r"|(?P<mean>(row ?|base )?means?|(average|ave|avg|mean)( \w+)?|mittelwert|moyenne)"
    r"|(?P<std>sd|std|std? ?dev)|(?P<sem>sem?)|(?P<var>var(iance)?)|(?P<cv>cv)"
    r"|(?P<count>count|n)"
    r"|(?P<min>min(imum)?( \w+)?)|(?P<max>(area )?max(imum)?( \w+)?)|(?P<median>median( \w+)?)"
)
# A column that lists features, and one that says something about each.
is_feature = _called(
    r"(gene|probe|probe ?set|feature|protein|transcript|otu|asv|metabolite|variable|ensembl|entrez)"
    r"s?( ?(gene )?(id|name|symbol|accession|accession number)s?)?|id ref|(hugo )?symbol"
    r"|(wave ?(length|number)|raman shift|chemical shift)s?( \w+){0,2}|(row )?m ?z(med)?|ppm"
    r"|chr|chrom(osome)?|gene family|clade name|protein group"
)
is_annotation = _called(
    r"([a-z]+ ){0,2}(start|end|stop|length|width|pos|position|gc|mass|mw|g?weight|score|peptides"
    r"|(mz|rt)(med|min|max)?|retention|[pq] ?(val|value|adj)|fdr|log2? ?(fc|fold|cpm)|lfc|stat|fill"
    r"|coverage|n ?peaks|sequences|map ?info|tax(onomy)? ?id|average)( \D+)?"
    r"|(.* )?(detection|p ?val(ue)?|conf|nbeads|bead)( .*)?"
)


def statistic(name: str) -> str | None:
    """Return the statistic that a row or a column of this name would hold, if it is a summary."""
    return found.lastgroup if (found := _STATISTICS.fullmatch(_words(name))) else None


def bookkeeping(names: Collection[str]) -> set[str]:
    """Return the names of the columns that a tool writes beside its measurements."""
    sets = (together for together in _TOGETHER if together.issubset(names))
    return {*filter(_BOOKKEEPING.match, names)}.union(*sets)


def spelling(name: str, names: Collection[str]) -> str:
    """Return a name as the file spells it, if just one of its names differs only in case."""
    folded = name.casefold()
    alike = set() if name in names else {other for other in names if other.casefold() == folded}
    return alike.pop() if len(alike) == 1 else name


def number(word: str) -> float | None:
    word = word.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    return float(word) if re.match(NUMBER, word) else None


def spellings(counts: Counter[str], space: str) -> dict[str, str]:
    """Give each word the commonest one that differs only in case, spacing, or as 1 and 1.0 do."""
    first: dict[str | float, str] = {}
    result = {}
    for word, _ in counts.most_common():
        plain = space.join(unicodedata.normalize("NFKC", word).casefold().strip("#.").split())
        plain = "".join(c for c in plain if unicodedata.category(c) != "Cf")
        value = number(word) if len(word) < 16 else None
        result[word] = first.setdefault(plain if value is None else value, word)
    return result
