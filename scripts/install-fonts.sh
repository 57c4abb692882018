#!/usr/bin/env bash
# Fetches the fonts and the text that the shipped recipe draws with, from Debian 12's packages and npm.
#
#   scripts/install-fonts.sh [CORPUS_DIRECTORY [FONT_DIRECTORY [SCRIPT_DIRECTORY]]]
#
# The packages are unpacked, not installed, so that the font directory holds exactly this selection
# whatever else the machine has. Needs npm, `apt-get update` to have run, and write access to both directories.
set -euo pipefail

corpus=$(realpath -m "${1:-corpus}")
fonts=$(realpath -m "${2:-/usr/local/share/fonts/seqdet}")
scripts=$(realpath -m "${3:-writing-systems}")

# Charis SIL, Cantarell and Vollkorn are held out for tests.
font_packages=(
  # Sans-serif
  adf-gillius adf-ikarius adf-irianis adf-switzera adf-universalis adf-verana allerta b612 beteckna
  cabin clear-sans comfortaa crosextra-carlito dejavu-core dejavu-extra dosis eurofurence
  freefont-ttf gemunu-libre inter jura karla lato league-spartan liberation2 manrope national-park
  open-sans opendin oxygen paratype play quicksand roadgeek roboto-unhinted routed-gothic sil-andika
  sora texgyre tuffy urw-base35 wine yanone-kaffeesatz
  # Serif and slab
  adf-accanthis adf-baskervald adf-berenis adf-oldania adf-romande adf-tribun arapey averia-serif-gwf
  crosextra-caladea ebgaramond goudybookletter linuxlibertine lmodern oldstandard quattrocento
  roboto-slab yrsa-rasa
  # Monospace and pixel
  3270 anonymous-pro courier-prime fantasque-sans gnutypewriter go hack inconsolata jetbrains-mono
  league-mono ocr-a ocr-b terminus
  # Script, brush and handwriting
  breip bwht comic-neue dancingscript havana humor-sans
  kaushanscript kristi leckerli-one lemonada lobster lobstertwo rufscript sjfonts staypuft
  tomsontalks yusei-magic
  # Display and blackletter
  apropal bebas-neue blankenburg cabinsketch cherrybomb dustin engadget
  georgewilliams isabella klaudia-berenika okolaks reggae rocknroll
  summersby
)

# Families that Debian ships only inside texlive-fonts-extra (a 500 MB download).
texlive_families=(
  alegreya alfaslabone algolrevived almendra archivo arvo atkinson bitter cascadia-code
  chivo cinzel clara coelacanth cormorantgaramond crimson cyklop fetamont fira forum
  hindmadurai josefin librebaskerville librebodoni librecaslon librefranklin marcellus
  merriweather miama mintspirit montserrat nunito overlock plex playfair poiretone
  qualitype raleway rosario sourcecodepro sourcesanspro sourceserifpro spectral theanodidot
)

# The legible few among the 465 novelty faces of fonts-aenigma.
aenigma_faces=(
  8bitlim 8bitlimr aftermat ataxia bandmess ccaps chumbly dented dynamic embosst1
  encappln freaktur fullcomp galapogo gesture hyde jargon lyneous mima4x4i mobilize mysteron
  plasdrip quarthck rambling telephas upheavtt wobbly yielding
)

# Faces that are illegible at small sizes, or that mix up the cases.
unwanted_faces=(
  Balker flatline 'KarlaTamil*' MarkedFool ms_sans_serif progenisis QTArabian 'QTBoulevard*'
  QTCaslanOpen QTHelvet-BoldOutline QTSnowCaps QTStoryTimeCaps QTTimeOutline
  QTHandwriting QTTumbleweed Swift unifur Wargames Winks
)

text_packages=(fortunes fortunes-min scowl fortunes-de fortunes-es fortunes-it fortunes-br
  fortunes-pl fortunes-cs wfrench wswedish wdanish)

# Display, script and sign-writers' families of Google Fonts, which Debian lacks.
read -r -d '' -a google_families <"$(dirname "$0")/google-fonts.txt" || true

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p "$fonts" "$corpus"

# unpack_fonts PACKAGE PATTERN...: copies the package's matching files into a directory of its name.
unpack_fonts() {
  local package=$1
  shift
  mkdir "$package"
  dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x -C "$package" --wildcards "$@"
  mkdir -p "$fonts/$package"
  find "$package" -type f -iname '*.[ot]tf' -exec mv -t "$fonts/$package" -f {} \;
}

apt-get download -qq fonts-aenigma "${font_packages[@]/#/fonts-}" "${text_packages[@]}"
for package in "${font_packages[@]/#/fonts-}"; do
  unpack_fonts "$package" './usr/share/*'
done
patterns=("${aenigma_faces[@]/#/*/}")
unpack_fonts fonts-aenigma "${patterns[@]/%/.ttf}"

for package in "${text_packages[@]}"; do
  dpkg-deb -x "$package"_*.deb "$package"
done

# prose PACKAGE: its inoffensive fortunes, without separators, attributions and images.
prose() {
  find "$1/usr/share/games/fortunes" -type f ! -name '*.dat' ! -name '*art' ! -path '*/off/*' \
    ! -name '*-o' -print0 | sort -z | xargs -0 cat |
    LC_ALL=C.UTF-8 grep -aP '^\s*\S*\p{L}{2}.* \p{L}{3}' | LC_ALL=C.UTF-8 grep -avP '[\x08_|\\<>{}]'
}

# thin BYTES: evenly spaced lines of the input, about that many bytes in all.
thin() {
  LC_ALL=C awk -v bytes="$1" '{ line[NR] = $0; total += length($0) + 1 }
    END { step = total > bytes ? total / bytes : 1; for (i = 1; i <= NR; i += step) print line[int(i)] }'
}

utf8() { iconv -f latin1 -t utf8; }

# The generator draws on each file in proportion to its number of words.
{ prose fortunes-min; prose fortunes; } >"$corpus/english.txt"
for language in de:70000 es:60000 it:30000 br:40000 pl:25000 cs:20000; do
  prose "fortunes-${language%:*}" | thin "${language#*:}" >"$corpus/prose-${language%:*}.txt"
done
scowl=scowl/usr/share/dict/scowl
for list in words.10 words.20 words.35 upper.35 upper.40 upper.50 proper-names.50; do
  cat "$scowl"/{english,american}-$list 2>/dev/null || true
done | utf8 | grep -v "'s$" >"$corpus/words-english.txt"
grep -xP '.{2,9}' wfrench/usr/share/dict/french | thin 30000 >"$corpus/words-fr.txt"
utf8 <wswedish/usr/share/dict/swedish | grep -xP '.{2,9}' | thin 8000 >"$corpus/words-sv.txt"
grep -xP '.{2,9}' wdanish/usr/share/dict/danish | thin 8000 >"$corpus/words-da.txt"

# Images end up in documentation, so lines with slurs or obscenities go.
sed -i -E '/fuck|shit|cunt|nigg|fagg|sodom|whore|slut|bitch|\brap(e|ist)|porn|penis|vagina|masturb|orgas/Id' \
  "$corpus"/*.txt

apt-get download -qq texlive-fonts-extra
patterns=("${texlive_families[@]/#/*/fonts/*type/*/}")
unpack_fonts texlive-fonts-extra "${patterns[@]/%//*}"

mkdir -p "$fonts/google"
npm pack --loglevel=error "${google_families[@]/#/@expo-google-fonts/}" | while read -r archive; do
  # The upright regular, bold and black styles.
  tar -xzf "$archive" -C "$fonts/google" --wildcards --transform 's|.*/||' '*_[479]00*[rdk].ttf'
done

# Segment displays, in three weights.
apt-get download -qq fonts-dseg
unpack_fonts fonts-dseg '*/DSEG7Classic-*.ttf' '*/DSEG7Modern-*.ttf' '*/DSEG14Classic-[RB]*.ttf'

# Other scripts: a corpus for each, and fonts for those that the selection above covers poorly.
script_packages=(fortunes-ru fortunes-bg wukrainian hunspell-el iso-codes fonts-noto-core fonts-wqy-microhei)
apt-get download -qq "${script_packages[@]}"
for package in "${script_packages[@]}"; do
  dpkg-deb -x "$package"_*.deb "$package"
done

# add_script NAME FONT...: stores standard input as the script's corpus, beside the fonts.
add_script() {
  mkdir -p "$scripts/$1/fonts"
  cat >"$scripts/$1/corpus.txt"
  cp -t "$scripts/$1/fonts" "${@:2}"
}

# list_names LOCALE PATTERN: the matching words in the translated names of countries, languages and currencies.
list_names() {
  cat iso-codes/usr/share/locale/"$1"/LC_MESSAGES/iso_{3166-1,639-2,4217}.mo 2>/dev/null | grep -aoP "$2" | sort -u || true
}

export LC_ALL=C.UTF-8
noto=fonts-noto-core/usr/share/fonts/truetype/noto
{
  prose fortunes-ru | grep -axP '[А-яЁё\s\d.,:;!?()"-]+' | thin 600000
  prose fortunes-bg | grep -axP '[А-я\s\d.,:;!?()"-]+' | thin 60000
  grep -xP '[А-яЄєІіЇїҐґ]{2,11}' wukrainian/usr/share/dict/ukrainian | thin 150000
} | grep -viP 'ху[йеёя]|пизд|бля[дт]|\b[её]б[аеилну]|жоп|трах|секс' | add_script cyrillic "$noto"/NotoSans-Regular.ttf
{
  iconv -f iso-8859-7 -t utf8 hunspell-el/usr/share/hunspell/el_GR.dic | tr -d '\r' >greek.txt
  grep -xP '[Α-Ωά-ία-ωϊόύώ]{2,5}' greek.txt | thin 80000
  grep -xP '[Α-Ωά-ία-ωϊόύώ]{6,12}' greek.txt | thin 200000
} | shuf --random-source=hunspell-el/usr/share/hunspell/el_GR.dic | add_script greek "$noto"/NotoSerif-Regular.ttf
{
  list_names zh_CN '\p{Han}{2,}'
  list_names zh_TW '\p{Han}{2,}'
} | add_script chinese fonts-wqy-microhei/usr/share/fonts/truetype/wqy/wqy-microhei.ttc
# The Chinese font also covers kana and Hangul.
mkdir -p "$scripts"/{japanese,korean}
list_names ja '[\p{Han}ぁ-んァ-ー]{2,}' >"$scripts/japanese/corpus.txt"
list_names ko '[가-힣]{2,}' >"$scripts/korean/corpus.txt"
list_names ar '[ء-غف-ي]{3,}' | add_script arabic "$noto"/Noto{Sans,Naskh,Kufi}Arabic-{Regular,Bold}.ttf
list_names he '[א-ת]{3,}' | add_script hebrew "$noto"/Noto{Sans,Serif}Hebrew-{Regular,Bold}.ttf
list_names th '[ก-๎]{3,}' | add_script thai "$noto"/Noto{Sans,Serif,Looped}Thai-{Regular,Bold}.ttf
list_names hi '[ँ-्]{3,}' | add_script devanagari "$noto"/Noto{Sans,Serif}Devanagari-{Regular,Bold}.ttf

for face in "${unwanted_faces[@]}"; do
  find "$fonts" -type f -name "$face.[ot]tf" -delete
done

echo "$(find "$fonts" -type f | wc -l) font files in $fonts; $(cat "$corpus"/*.txt | wc -w) words in $corpus"
