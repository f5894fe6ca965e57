// Requests to one part of the viewer. With a body they are POSTs, and every failure comes back as a `refusal`.

const NO_SERVER = "The viewer does not answer. Start midsag again.";

export const requester = (part) => async (path, body) => {
  try {
    const response = await fetch(`${part}/${path}`, body && { method: "POST", body: JSON.stringify(body) });
    return response.ok ? await response.json() : { refusal: await response.text() };
  } catch {
    return { refusal: NO_SERVER };
  }
};
