#!/bin/bash
# Runs a shell script on an emulated processor with AVX-512 and VNNI, which QEMU cannot emulate.
#
#   tools/cases/emulate_avx512.sh FOLDER
#
# FOLDER holds run.sh and whatever it needs, such as binaries built with CGO_ENABLED=0. Bochs boots
# Linux with the folder in memory and no network. The script's output and exit status become this one's.
#
# Needs, from Debian: bochs bochs-term bochsbios vgabios isolinux syslinux-common xorriso cpio.
# Debian's kernel and BusyBox are fetched with apt-get on first use, and not installed.
set -euo pipefail

job=$(realpath "${1:?usage: $0 FOLDER}")
model=${CPU_MODEL:-corei7_icelake_u} # corei7_skylake_x has no VNNI
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ortgo-bochs
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ ! -f $cache/vmlinuz ]]; then
	kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
	(cd "$work" && apt-get -qq download "$kernel" busybox-static)
	for package in "$work"/*.deb; do dpkg -x "$package" "$work/debian"; done
	mkdir -p "$cache"
	cp "$(find "$work/debian" -path '*/bin/busybox')" "$cache/busybox"
	cp "$work"/debian/boot/vmlinuz-* "$cache/vmlinuz"
fi

cd "$work"
mkdir -p root/{bin,dev,proc,tmp} disc
cp "$cache/busybox" root/bin/
cp -rL "$job" root/job
cat >root/init <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
cd /job
export GOGC=off # Go's collector has an AVX-512 scan, which loses objects under Bochs 2.7
if grep -q avx512vl /proc/cpuinfo; then sh run.sh; else echo "the guest has no AVX-512" && false; fi
echo "exit status $?"
stty onlcr # waits for the serial port to drain
poweroff -f
END
chmod +x root/init
(cd root && find . | cpio --quiet -o -H newc) >disc/initrd
cp "$cache/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 disc/

# Bochs reports a size for the compact XSAVE format that Linux rejects, and AVX with it.
options="console=ttyS0,115200 ${BOOT_LOG:-quiet} noxsaves clearcpuid=xsavec,pku,fsrm"
options+=" nokaslr mitigations=off cryptomgr.notests init_on_alloc=0 tsc=reliable audit=0"
echo "default vmlinuz initrd=initrd $options" >disc/isolinux.cfg
xorriso -as mkisofs -quiet -o disc.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table disc 2>/dev/null

cat >bochsrc <<END
cpu: model=$model, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
display_library: term
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial
speaker: enabled=0
sound: driver=dummy
clock: sync=none
log: log
panic: action=fatal
END
# Debian's build starts in its debugger, and its only display that needs no server wants a terminal.
printf 'continue\nquit\n' >commands
touch serial
TERM=vt100 script -qec 'bochs -q -f bochsrc -rc commands' /dev/null </dev/null >screen 2>&1 &
tail -n +1 -f --pid $! serial | sed -u 's/\r//' | tee output

status=$(sed -n 's/^exit status //p' output)
if [[ -z $status ]]; then
	echo "the guest did not finish; the end of Bochs's log:" >&2
	tail log screen >&2
fi
exit "${status:-1}"
