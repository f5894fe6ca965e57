// The choice of a microphone or camera, which is kept in this browser.

export class DevicePicker {
  #select = document.createElement("select");
  #kind;
  #storageKey;
  element = document.createElement("label");

  /**
   * @param {MediaDeviceKind} kind
   * @param {string} label
   * @param {() => void} onChange
   */
  constructor(kind, label, onChange) {
    this.#kind = kind;
    this.#storageKey = `midsag.${kind}`;
    this.#select.name = kind;
    this.#select.onchange = () => {
      localStorage.setItem(this.#storageKey, this.#select.value);
      onChange();
    };
    this.element.className = "picker";
    this.element.hidden = true;
    this.element.append(label, this.#select);
  }

  /** A constraint for getUserMedia. Browsers may ignore a deviceId that is not exact. */
  async getConstraint() {
    const deviceId = localStorage.getItem(this.#storageKey);
    const isPresent = (await this.#listDevices()).some((device) => device.deviceId === deviceId);
    return deviceId ? { deviceId: isPresent ? { exact: deviceId } : { ideal: deviceId } } : {};
  }

  /**
   * Lists the devices, with that of `track` selected. Browsers name devices only after permission is given.
   * @param {MediaStreamTrack} [track]
   * @returns {Promise<boolean>} false if `track` is not from the stored device
   */
  async update(track) {
    const storedId = localStorage.getItem(this.#storageKey);
    const selectedId = track?.getSettings().deviceId ?? storedId;
    const devices = await this.#listDevices();
    this.#select.replaceChildren(
      ...devices.map(({ label, deviceId }) => new Option(label, deviceId, false, deviceId === selectedId)),
    );
    this.element.hidden = devices.length < 2;
    return !storedId || selectedId === storedId;
  }

  async #listDevices() {
    const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
    return devices.filter(({ kind, label }) => kind === this.#kind && label);
  }
}
