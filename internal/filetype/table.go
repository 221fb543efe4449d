package filetype

// extensionTypes are the types that mean just *.NAME.
const extensionTypes = `
aidl awk bat cabal carp cbor ceylon cml creole cs cshtml csproj csv d dart dhall edn elm erb fidl fish fut gleam go haml
hbs hurl hy janet jl jsonl k lean less log lua lz4 lzma mint ml mojo nix pdf po pod proto purs qml qrc rdoc robot rst
soy spark spec ssa svg swift taskpaper tcl textile thrift twig txt vala vb vcl vue wgsl yang zig
`

// otherTypes has a line for each other type: its names, a colon, and its patterns.
const otherTypes = `
ada: *.{adb,ads}
agda: *.{agda,lagda}
alire: alire.toml
amake: *.{bp,mk}
asciidoc: *.{adoc,asc,asciidoc}
asm: *.{S,asm,s}
asp: *.{ascx,ascx.cs,ascx.vb,asp,aspx,aspx.cs,aspx.vb}
ats: *.{ats,dats,hats,sats}
avro: *.{avdl,avpr,avsc}
batch: *.bat
bazel: *.{BUILD,bazel,bazelrc,bzl} BUILD MODULE.bazel WORKSPACE WORKSPACE.bazel WORKSPACE.bzlmod
bitbake: *.{bb,bbappend,bbclass,conf,inc}
boxlang: *.{bx,bxm,bxs}
brotli: *.br
buildstream: *.bst
bzip2: *.{bz2,tbz2}
c: *.{[chH],[chH].in,cats}
candid: *.did
cfml: *.{cfc,cfm}
clojure: *.{clj,cljc,cljs,cljx}
cmake: *.cmake CMakeLists.txt
cmd: *.{bat,cmd}
coffeescript: *.coffee
config: *.{cfg,conf,config,ini}
container: *Containerfile* *Dockerfile*
coq rocq: *.v
cpp: *.{[ChH],[ChH].in,[ch]pp,[ch]pp.in,[ch]xx,[ch]xx.in,cc,cc.in,hh,hh.in,inl}
crystal: *.{cr,ecr} Projectfile shard.yml
csharp: *.cs
css: *.{css,scss}
cuda: *.{cu,cuh}
cython: *.{pxd,pxi,pyx}
devicetree: *.{dts,dtsi,dtso}
diff: *.{diff,patch}
dita: *.{dita,ditamap,ditaval}
docker: *Dockerfile*
dockercompose: docker-compose.*.yml docker-compose.yml
dts: *.{dts,dtsi}
dvc: *.dvc Dvcfile
ebuild: *.{ebuild,eclass}
elisp: *.el
elixir: *.{eex,ex,exs,heex,leex,livemd}
erlang: *.{erl,hrl}
fennel: *.fnl
flatbuffers: *.fbs
fortran: *.{F,F77,F90,F95,f,f77,f90,f95,pfo}
fsharp: *.{fs,fsi,fsx}
gap: *.{g,gap,gd,gi,tst}
gdscript: *.gd
gn: *.{gn,gni}
gprbuild: *.gpr
gradle: *.{gradle,gradle.kts} gradle-wrapper.* gradle.properties gradlew gradlew.bat
graphql: *.{graphql,graphqls}
groovy: *.{gradle,groovy}
gzip: *.{gz,tgz}
h: *.{h,hh,hpp}
hare: *.ha
haskell: *.{c2hs,cpphs,hs,hsc,lhs}
hs: *.{hs,lhs}
html: *.{ejs,htm,html}
idris: *.{idr,lidr}
java: *.{java,jsp,jspx,properties}
jinja: *.{j2,jinja,jinja2}
js: *.{cjs,js,jsx,mjs,vue}
json: *.{json,sarif} composer.lock
julia: *.jl
jupyter: *.{ipynb,jpynb}
kconfig: Kconfig Kconfig.*
kotlin: *.{kt,kts}
license: *[.-]LICEN[CS]E* AGPL-*[0-9]* APACHE-*[0-9]* BSD-*[0-9]* CC-BY-* COPYING COPYING[.-]* COPYRIGHT COPYRIGHT[.-]* EULA EULA[.-]* GFDL-*[0-9]* GNU-*[0-9]* GPL-*[0-9]* LGPL-*[0-9]* LICEN[CS]E LICEN[CS]E[.-]* MIT-*[0-9]* MPL-*[0-9]* NOTICE NOTICE[.-]* OFL-*[0-9]* PATENTS PATENTS[.-]* UNLICEN[CS]E UNLICEN[CS]E[.-]* agpl[.-]* gpl[.-]* lgpl[.-]* licen[cs]e licen[cs]e.*
lilypond: *.{ily,ly}
lisp: *.{el,jl,lisp,lsp,sc,scm}
llvm: *.ll
lock: *.lock package-lock.json
m4: *.{ac,m4}
make: *.{mak,mk} Makefile.* [Gg][Nn][Uu]makefile [Gg][Nn][Uu]makefile.am [Gg][Nn][Uu]makefile.in [Mm]akefile [Mm]akefile.am [Mm]akefile.in
mako: *.{mako,mao}
man: *.{[0-9][cEFMmpSx],[0-9lnpx]}
markdown md: *.{markdown,md,mdown,mdwn,mdx,mkd,mkdn}
matlab: *.m
meson: meson.build meson.options meson_options.txt
minified: *.{min.css,min.html,min.js}
mk: mkfile
motoko: *.mo
msbuild: *.{csproj,fsproj,proj,props,sln,slnf,targets,vcxproj}
nim: *.{nim,nimble,nimf,nims}
objc: *.{h,m}
objcpp: *.{h,mm}
ocaml: *.{ml,mli,mll,mly}
org: *.{org,org_archive}
pants: BUILD
pascal: *.{dpr,inc,lpr,pas,pp}
perl: *.{PL,perl,pl,plh,plx,pm,t}
php: *.{php,php3,php4,php5,php7,php8,pht,phtml}
pkgbuild: PKGBUILD
postscript: *.{eps,ps}
prolog: *.{P,pl,pro,prolog}
protobuf: *.proto
ps: *.{cdxml,ps1,ps1xml,psd1,psm1}
puppet: *.{epp,erb,pp,rb}
py python: *.{py,pyi}
qmake: *.{prf,pri,pro}
qui: *.ui
r: *.{R,Rmd,Rnw,r,rmd,rnw}
racket: *.rkt
raku: *.{p6,pl6,pm6,raku,rakudoc,rakumod,rakutest}
readme: *README README*
reasonml: *.{re,rei}
red: *.{r,red,reds}
rescript: *.{res,resi}
ruby: *.{gemspec,rake,rb,rbw} .irbrc Gemfile Rakefile config.ru
rust: *.rs
sass: *.{sass,scss}
scala: *.{sbt,scala}
scdoc: *.{scd,scdoc}
seed7: *.{s7i,sd7}
sh: *.{bash,bashrc,csh,cshrc,env,ksh,kshrc,sh,tcsh,zsh} .bash_login .bash_logout .bash_profile .bashrc .cshrc .env .kshrc .login .logout .profile .tcshrc .zlogin .zlogout .zprofile .zshenv .zshrc bash_login bash_logout bash_profile bashrc profile zlogin zlogout zprofile zshenv zshrc
slim: *.{skim,slim,slime}
smarty: *.tpl
sml: *.{sig,sml}
solidity: *.sol
sql: *.{psql,sql}
stylus: *.styl
sv: *.{h,sv,svh,v,vg}
svelte: *.{svelte,svelte.ts}
swig: *.{def,i}
systemd: *.{automount,conf,device,link,mount,path,scope,service,slice,socket,swap,target,timer}
tex: *.{bib,cls,dtx,ins,ltx,sty,tex}
texinfo: *.texi
tf: *.{terraform.lock.hcl,terraformrc,tf,tf.json,tfrc,tfvars,tfvars.json} terraform.rc
toml: *.toml Cargo.lock
ts typescript: *.{cts,mts,ts,tsx}
typoscript: *.{ts,typoscript}
typst: *.typ
usd: *.{usd,usda,usdc}
v: *.{v,vsh}
verilog: *.{sv,svh,v,vh}
vhdl: *.{vhd,vhdl}
vim vimscript: *.vim .gvimrc .vimrc _gvimrc _vimrc gvimrc vimrc
webidl: *.{idl,webidl,widl}
wiki: *.{mediawiki,wiki}
xml: *.{dtd,rng,sch,xhtml,xjb,xml,xml.dist,xsd,xsl,xslt}
xz: *.{txz,xz}
yacc: *.y
yaml: *.{yaml,yml}
z: *.Z
zsh: *.zsh .zlogin .zlogout .zprofile .zshenv .zshrc zlogin zlogout zprofile zshenv zshrc
zstd: *.{zst,zstd}
`
